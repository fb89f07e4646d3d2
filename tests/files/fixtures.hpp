// Builds files byte by byte, apart from the code under test, in a temporary folder.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include <vrank/error.hpp>
#include <vrank/files/tensor_file.hpp>

namespace vrank::files {

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  const auto* begin = reinterpret_cast<const char*>(values.data());
  return {begin, begin + (values.size() * sizeof(T))};
}

template <class T>
std::string little_endian(std::size_t value) {
  return bytes_of<T>({static_cast<T>(value)});
}

inline std::string read_all(const TensorFile& file) {
  const Index count = element_count(file.info().shape);
  std::string bytes(file.info().bytes(), '?');
  file.read(count, {0, 1}, {0, count}, reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

template <class... Words>
auto refused_with(const Words&... words) {
  return testing::ThrowsMessage<InputError>(testing::AllOf(testing::HasSubstr(words)...));
}

class FolderTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }

  std::string put(const std::string& name, const std::string& bytes) {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

  [[nodiscard]] std::string contents(const std::string& name) const {
    std::ifstream file(path(name), std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  static auto count_files(const std::string& folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

 private:
  std::string folder_ = testing::TempDir() + "vrank-files-XXXXXX";
};

}  // namespace vrank::files
