#include "window.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

#include "watch/activity.hpp"

namespace vrank::real {
namespace {

constexpr Index kFlagBytes = 128;  // two cache lines: processors fetch them in pairs

}  // namespace

Index Window::inbox_bytes() const {
  // What one process writes between barriers stays in its cache, and the whole fits the 64 MiB of
  // shared memory that containers have by default.
  return std::min<Index>(Index{library_.processes()} << 18, Index{16} << 20);
}

bool Window::open() {
  if (!tried_) {
    tried_ = true;
    const Index flag_bytes = library_.processes() * kFlagBytes;
    flags_ = library_.share_memory(flag_bytes + 2 * kShortBytes + inbox_bytes() + result_bytes());
    if (flags_ != nullptr) short_areas_ = flags_ + flag_bytes;
  }
  if (flags_ != nullptr) library_.note_shared_memory();
  return flags_ != nullptr;
}

void Window::barrier() {
  const auto flag = [&](int process) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(flags_ + process * kFlagBytes));
  };
  flag(library_.process()).store(++barriers_, std::memory_order_release);
  const int processes = library_.processes();
  constexpr int kSpinsBeforeIdle = 2000;
  std::optional<Step> long_wait;
  for (int spins = 0;; ++spins) {
    // No early exit: the loads of one round overlap.
    std::uint64_t slowest = barriers_;
    for (int peer = 0; peer < processes; ++peer) {
      slowest = std::min(slowest, flag(peer).load(std::memory_order_acquire));
    }
    if (slowest == barriers_) return;
    if (spins * processes >= kSpinsBeforeIdle) {
      if (!long_wait) long_wait.emplace(Label("the shared window's barrier"));
      library_.idle();
      spins = kSpinsBeforeIdle;
    }
  }
}

}  // namespace vrank::real
