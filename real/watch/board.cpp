#include "board.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include <vrank/error.hpp>

namespace vrank::real {
namespace {

constexpr const char* kVariable = "VRANK_BOARD";

/// A copy, because other threads may change the environment.
const std::string& inherited_path() {
  static const std::string path = std::getenv(kVariable) != nullptr ? std::getenv(kVariable) : "";
  return path;
}

Board* map(const Handle& file, std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return memory != MAP_FAILED ? static_cast<Board*>(memory) : nullptr;
}

}  // namespace

void Board::fail(int with_status, std::string_view why) {
  if (failing.exchange(true)) return;
  write_field(failure_message, why);
  failure_status = with_status;
}

void Board::remove_folders() const {
  std::error_code ignored;
  for (const auto& folder : folders) std::filesystem::remove_all(folder.data(), ignored);
}

void write_field(std::span<char> field, std::string_view text) {
  field[text.copy(field.data(), field.size() - 1)] = '\0';
}

OwnBoard::OwnBoard(int processes)
    : file_(memfd_create("vrank-board", MFD_CLOEXEC)),
      bytes_(sizeof(Board) + processes * sizeof(Activity)) {
  if (ftruncate(file_.get(), static_cast<off_t>(bytes_)) == 0) board_ = map(file_, bytes_);
  if (board_ == nullptr) {
    throw BackendError(
        fmt::format("cannot share {} bytes with the job: {}", bytes_, std::strerror(errno)));
  }
  board_->processes = processes;
}

OwnBoard::~OwnBoard() {
  board_->remove_folders();
  munmap(board_, bytes_);
}

Setting OwnBoard::setting() const { return {kVariable, path_of(file_)}; }

bool is_supervised() {
  // On another host, or once the process is gone, that path may be anything.
  std::error_code ignored;
  return std::filesystem::read_symlink(inherited_path(), ignored)
      .native()
      .starts_with("/memfd:vrank-board");
}

Board* inherited_board() {
  static Board* const board = []() -> Board* {
    if (!is_supervised()) return nullptr;
    const Handle file(open(inherited_path().c_str(), O_RDWR | O_CLOEXEC));
    return map(file, lseek(file.get(), 0, SEEK_END));
  }();
  return board;
}

}  // namespace vrank::real
