// A tensor file opens or is refused; a tile of one that opens is that part of the whole.
#include <algorithm>
#include <vector>

#include <vrank/files/tensor_file.hpp>

#include "target.hpp"

namespace vrank::fuzzing {
namespace {

files::TensorFile open(const std::string& path) {
  try {
    return files::TensorFile::open(path);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    if (message.find("FILE:NAME") != std::string_view::npos)
      return files::TensorFile::open(path + ":x");
    if (message.find("--dtype") != std::string_view::npos)
      return files::TensorFile::open(path, DType::kBFloat16);
    throw;
  }
}

}  // namespace

void fuzz(std::string_view input) {
  const files::TensorFile file = open(as_file(input));
  const TensorInfo& info = file.info();
  constexpr Index kMostInflation = 1033;
  require(info.bytes() <= kMostInflation * std::ssize(input), "the file can hold the tensor");
  if (info.bytes() == 0) return;

  const Index size = size_of(info.dtype);
  const Index rows = info.shape.empty() ? 1 : info.shape[0];
  const Index length = element_count(info.shape) / rows;
  std::vector<std::byte> whole(info.bytes());
  file.read(length, {0, rows}, {0, length}, whole.data());

  const Range lower = {rows / 2, rows};
  const Range middle = {length / 3, length - length / 4};
  std::vector<std::byte> tile(lower.size() * middle.size() * size);
  file.read(length, lower, middle, tile.data());
  for (Index row = 0; row < lower.size(); ++row) {
    const auto part = tile.begin() + row * middle.size() * size;
    require(std::equal(part, part + middle.size() * size,
                       whole.begin() + ((lower.begin + row) * length + middle.begin) * size),
            "a tile is part of the whole");
  }
}

}  // namespace vrank::fuzzing
