// What the fuzz targets share. Each defines `fuzz`, from which only an InputError may escape.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include <vrank/error.hpp>

namespace vrank::fuzzing {

void fuzz(std::string_view input);

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// The path of a file in memory, which holds `bytes` until the next call.
inline std::string as_file(std::string_view bytes) {
  static const int file = memfd_create("fuzz", 0);
  require(
      ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
      "the input is written");
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace vrank::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): one for each program
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    vrank::fuzzing::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const vrank::InputError&) {  // NOLINT(bugprone-empty-catch): refusing is right
  }
  return 0;
}
