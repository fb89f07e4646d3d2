// Timing the calls of one execution.
#pragma once

#include <optional>

#include <vrank/problems/problem.hpp>
#include <vrank/real/interrupt.hpp>

namespace vrank::latency {

struct BenchOptions {
  Index warmup = 5;
  Index iterations = 20;
  Index check = 1;
  bool cold = false;  ///< the caches are overwritten before each call
  bool in_place = true;
  diagnosis::RoundingRequest rounding;  ///< that of the problem, for the records

  [[nodiscard]] const char* cache() const { return cold ? "cold" : "warm"; }
};

/// Medians over the timed calls, but for `p99_us`.
struct Times {
  double time_us = 0;  ///< from when the last process enters the call until the last one leaves it
  double p99_us = 0;
  std::optional<double> skew_us;    ///< real backends: from the first to enter until the last
  std::optional<double> launch_us;  ///< GPUs: what queueing the call costs the slowest host
};

/// Called by all processes of the backend, which all get the result; or none, after Ctrl-C. With
/// `restores`, the execution is reset before each call.
std::optional<Times> time_calls(problems::Execution& execution, const problems::Backend& backend,
                                const BenchOptions& options, bool restores,
                                const real::InterruptScope& interrupt);

}  // namespace vrank::latency
