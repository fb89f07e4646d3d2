// Memory that a `relaunch` shares with the processes that it starts. It is a file with no name, so
// nothing is left of it however the job ends.
#pragma once

#include <array>
#include <atomic>
#include <climits>
#include <span>
#include <string>
#include <string_view>

#include <vrank/real/local_settings.hpp>

#include <vrank/real/handle.hpp>
#include "activity.hpp"

namespace vrank::real {

struct Interrupts {
  std::atomic<int> scopes;
  std::atomic<bool> requested;
};

/// Followed by the Activity of each process.
struct alignas(Activity) Board {
  [[nodiscard]] std::span<Activity> seats() {
    return {reinterpret_cast<Activity*>(this + 1), static_cast<std::size_t>(processes)};
  }

  /// Of several failures, the first stays.
  void fail(int with_status, std::string_view why);
  void remove_folders() const;

  int processes;
  std::array<char, 64> output;  ///< the path of a pipe, which stands for standard output
  std::array<std::array<char, PATH_MAX>, 2> folders;  ///< that hold the launcher's files
  Interrupts interrupts;

  std::atomic<bool> reported;
  std::atomic<int> status;

  std::atomic<bool> failing;
  std::atomic<int> failure_status;  ///< set once the message is whole
  std::array<char, 4096> failure_message;
};

/// Puts `text` into a field of a board, cut if it must be.
void write_field(std::span<char> field, std::string_view text);

class OwnBoard {
 public:
  explicit OwnBoard(int processes);
  OwnBoard(const OwnBoard&) = delete;
  OwnBoard& operator=(const OwnBoard&) = delete;
  ~OwnBoard();

  Board* operator->() const { return board_; }

  /// The variable by which processes find it.
  [[nodiscard]] Setting setting() const;

 private:
  Handle file_;
  std::size_t bytes_;
  Board* board_ = nullptr;
};

/// The board of the `relaunch` above this process, or null.
Board* inherited_board();

/// Whether there is such a `relaunch`, and it still runs.
bool is_supervised();

}  // namespace vrank::real
