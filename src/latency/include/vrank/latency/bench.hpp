// Timing a problem on one backend and route.
#pragma once

#include <optional>
#include <string_view>

#include <vrank/latency/conventions.hpp>
#include <vrank/problems/problem.hpp>

namespace vrank::latency {

struct BenchOptions {
  Index warmup = 5;
  Index iterations = 20;
  Index check = 1;
};

struct Measurement {
  std::string_view backend;
  std::optional<real::Route> route;
  int processes = 1;
  double time_us = 0;  ///< the median, over iterations, of the slowest process
  double p99_us = 0;
  double algbw = 0;  ///< size over time, in 10^9 bytes a second
  double busbw = 0;
  std::optional<oracle::Finding> finding;  ///< if the result was checked
  bool shared_gpu = false;
  bool oversubscribed = false;  ///< a host has more processes than cores
};

/// Called by all processes of the backend, which all get the result.
Measurement measure(const problems::Problem& problem, const problems::Backend& backend,
                    real::Route route, const BenchOptions& options);

}  // namespace vrank::latency
