// Tells from the pulses of a job's processes whether it can go on, and if not, who is at fault.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "activity.hpp"

namespace vrank::real {

using Seconds = std::chrono::duration<double>;

/// Counts only the time in which its owner ran, so that a job can be suspended as a whole.
class WakingClock {
 public:
  /// The time since the last call.
  Seconds lap();

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

class Roster {
 public:
  explicit Roster(Seconds limit) : limit_(limit) {}

  void pass(Seconds time) { now_ += time; }
  void hear(const Pulse& pulse);

  /// Each of these gives a message for the user, if that is how the job has failed.
  [[nodiscard]] std::optional<std::string> death() const;
  /// A process has not arrived, or has not been heard of, for the limit.
  [[nodiscard]] std::optional<std::string> silence() const;
  /// A process waits, and for the limit none has computed or finished a step.
  [[nodiscard]] std::optional<std::string> standstill() const;
  /// The first of the three.
  [[nodiscard]] std::optional<std::string> fault() const;

 private:
  struct Member {
    Pulse pulse;
    Seconds heard;
    Seconds worked;
  };

  [[nodiscard]] Seconds silent_for(const Member& member) const;
  /// The lower the number, the sooner the user should look there.
  [[nodiscard]] std::pair<int, std::string> doing(const Member& member) const;
  [[nodiscard]] std::string account() const;
  [[nodiscard]] std::string timed_out() const;

  Seconds limit_;
  Seconds now_{};
  Seconds moved_{};
  Seconds arrived_{};
  std::map<int, Member> members_;
};

}  // namespace vrank::real
