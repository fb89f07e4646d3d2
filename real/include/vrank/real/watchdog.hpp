// Ends a job that cannot go on. The watchdog runs in every process that has called `join_world`.
#pragma once

#include <functional>
#include <list>
#include <string>

namespace vrank::real {

inline constexpr double kDefaultTimeout = 60;

/// For how many seconds a process may be silent, or the whole job stand still. Set it before
/// `relaunch` or `join_world`.
void set_timeout(double seconds);
double timeout();

/// Ends every process of the job with `status`. Of several messages, the user gets the first. A
/// local call, from any thread.
[[noreturn]] void abort_job(int status, const std::string& message);

/// While it lives, `release` is called, on another thread, before a fault ends this process.
class AbortHook {
 public:
  explicit AbortHook(std::function<void()> release);
  AbortHook(const AbortHook&) = delete;
  AbortHook& operator=(const AbortHook&) = delete;
  ~AbortHook();

 private:
  std::list<std::function<void()>>::iterator entry_;
};

}  // namespace vrank::real
