#include "program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include <vrank/error.hpp>
#include <vrank/real/process.hpp>

namespace vrank::launcher {
namespace {

bool is_file(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error);
}

bool mentions_mpi(std::string_view text) {
  return text.find("libmpi") != std::string_view::npos ||
         text.find("mpi4py") != std::string_view::npos;
}

/// Enough of a file to hold a script, or the names of a program's libraries.
std::string start_of(const std::string& path) {
  std::error_code error;
  std::string text(std::min<std::uintmax_t>(std::filesystem::file_size(path, error), 16 << 20), 0);
  std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text));
  return text;
}

}  // namespace

void require_program(const std::string& name) {
  if (real::find_program(name)) return;
  const std::string why = !is_file(name)              ? "there is no such program"
                          : name.ends_with(".py")     ? "write -- python " + name
                          : real::is_executable(name) ? "it is not on the PATH; write ./" + name
                                                      : "it is not executable";
  throw InputError(fmt::format("cannot run '{}': {}", name, why));
}

bool names_mpi(std::span<const std::string> command) {
  return std::ranges::any_of(command, [](const std::string& word) {
    const auto file = word.ends_with(".py") && is_file(word) ? word : real::find_program(word);
    return mentions_mpi(word) || (file && mentions_mpi(start_of(*file)));
  });
}

}  // namespace vrank::launcher
