// The thread that shows that its process is alive, and ends it when the job has failed.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include <vrank/real/watchdog.hpp>

#include "contact.hpp"

namespace vrank::real {

/// One a process, made by the thread that calls the library, before the library starts.
class Watchdog {
 public:
  explicit Watchdog(int process);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// Gets in touch with the others' watchdogs. Called by all.
  void join(HostCommunicator& world);
  /// Must come before the world is destroyed.
  void forget_world() { world_ = nullptr; }

  [[noreturn]] void fail(Failure failure);

 private:
  void watch();
  void beat();
  [[nodiscard]] Pulse pulse() const;

  int process_;
  Label host_;
  clockid_t main_clock_{};
  Seconds main_time_{};
  Seconds total_time_{};
  std::atomic<HostCommunicator*> world_ = nullptr;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::unique_ptr<Contact> contact_;
  std::optional<Failure> failure_;
  bool leaving_ = false;
  std::thread thread_;
};

}  // namespace vrank::real
