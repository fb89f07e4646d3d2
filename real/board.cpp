#include "board.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include <vrank/error.hpp>

namespace vrank::real {
namespace {

constexpr const char* kVariable = "VRANK_BOARD";

// A file in memory: nothing is left behind, however the job ends.
int board_file() {
  static const int file = [] {
    const char* path = std::getenv(kVariable);
    const int inherited = path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1;
    return inherited >= 0 ? inherited : memfd_create("vrank-board", MFD_CLOEXEC);
  }();
  return file;
}

}  // namespace

Board& board() {
  static void* const memory =
      ftruncate(board_file(), sizeof(Board)) != 0
          ? MAP_FAILED
          : mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, board_file(), 0);
  if (memory == MAP_FAILED) throw BackendError("no memory can be shared with the job");
  return *static_cast<Board*>(memory);
}

void publish_board() {
  board();
  setenv(kVariable, fmt::format("/proc/{}/fd/{}", getpid(), board_file()).c_str(), 1);
}

}  // namespace vrank::real
