// Memory that a `relaunch` shares with the processes that it starts.
#pragma once

#include <atomic>

namespace vrank::real {

struct Board {
  std::atomic<int> interrupt_scopes;
  std::atomic<bool> interrupted;
};

/// The board of the `relaunch` above this process, or else one of its own.
Board& board();

/// Makes `board()` that of the processes that this one starts from now on.
void publish_board();

}  // namespace vrank::real
