// One clock for all processes of a job: that of process 0.
#pragma once

#include <chrono>

#include <vrank/real/communicator.hpp>

namespace vrank::latency {

/// Microseconds on this host's clock.
inline double now_us() {
  return std::chrono::duration<double, std::micro>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

class JobClock {
 public:
  /// All processes make this call, and each `synchronise`.
  explicit JobClock(real::HostCommunicator* world);

  void synchronise();

  /// Converts a time of this host from between the last two synchronisations.
  [[nodiscard]] double to_job(double local_us) const;

 private:
  struct Reading {
    double at = 0;
    double offset = 0;
  };

  real::HostCommunicator* world_;
  Reading earlier_;
  Reading later_;
};

}  // namespace vrank::latency
