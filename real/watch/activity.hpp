// What a process is doing, in a form that another thread or process can read.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <string_view>

namespace vrank::real {

/// A short text that can lie in shared memory or cross a network. A longer one is cut.
class Label {
 public:
  using Words = std::array<std::uint64_t, 4>;

  constexpr Label() = default;
  constexpr explicit Label(std::string_view text) {
    std::copy_n(text.begin(), std::min(text.size(), letters_.size()), letters_.begin());
  }

  [[nodiscard]] std::string_view text() const {
    return {letters_.begin(), std::ranges::find(letters_, '\0')};
  }

 private:
  std::array<char, sizeof(Words)> letters_{};
};

enum class Presence : std::uint8_t { kAbsent, kPresent, kLeft, kDead };

/// One look at a process. Of the counters, it only matters whether they change.
struct Pulse {
  int process = 0;
  Presence presence = Presence::kAbsent;
  bool waiting = false;  ///< for other processes
  std::uint64_t beats = 0;
  std::uint64_t work = 0;
  std::uint64_t moves = 0;
  Label step;  ///< in which it waits, or last waited
  Label host;
};

/// Aligned, so that the processes of a job share no cache line.
struct alignas(128) Activity {
  [[nodiscard]] Pulse pulse(int process) const;

  /// Never returns once the job is ending: what an aborted library leaves is not a result.
  void halt_if_ending() const {
    if (ending.load()) halt();
  }
  [[noreturn]] static void halt();

  std::atomic<int> pid;
  std::atomic<Presence> presence;
  std::atomic<bool> ending;

  // Written by the watchdog.
  std::atomic<std::uint64_t> beats;
  std::atomic<std::uint64_t> work;  ///< beats before which the process had used the CPU

  // Written by a Step.
  std::atomic<bool> in_step;
  std::atomic<std::uint64_t> steps;
  std::array<std::atomic<std::uint64_t>, Label::Words().size()> step;

  // Of collectives that are queued on a GPU, where they wait after their Step is over.
  std::atomic<int> busy_queues;
  std::atomic<std::uint64_t> drained_queues;
};

/// This process's. The MPI plug-in has its own copy of this pointer, which it sets when it starts.
Activity*& activity();

/// Marks a stretch in which this process can go on only if others do. Steps do not nest.
class Step {
 public:
  explicit Step(const Label& name) {
    const auto words = std::bit_cast<Label::Words>(name);
    for (std::size_t i = 0; i < words.size(); ++i)
      activity_.step[i].store(words[i], std::memory_order_relaxed);
    mark(true);
  }
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() { mark(false); }

 private:
  // Plain stores: this lies inside timed calls.
  void mark(bool inside) {
    activity_.halt_if_ending();
    activity_.in_step.store(inside, std::memory_order_relaxed);
    activity_.steps.store(activity_.steps.load() + 1, std::memory_order_relaxed);
  }

  Activity& activity_ = *activity();
};

}  // namespace vrank::real
