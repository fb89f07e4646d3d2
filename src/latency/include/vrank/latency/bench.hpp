// Timing problems on several backends and routes.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <vrank/latency/conventions.hpp>
#include <vrank/latency/hardware.hpp>
#include <vrank/latency/timer.hpp>

namespace vrank::latency {

/// A backend, with a route if it is real.
struct Contender {
  const problems::Backend* backend = nullptr;  ///< null on the processes that sit a virtual one out
  std::string_view name;
  std::optional<real::Route> route;
  Hardware hardware;
};

/// Out of place, or in place.
struct Timing : Times {
  double algbw = 0;  ///< size over time, in 10^9 bytes a second
  double busbw = 0;
  std::optional<oracle::Finding> finding;  ///< if the result was checked
};

struct Measurement {
  const Contender* contender = nullptr;
  Index bytes = 0;
  Timing out_of_place;
  std::optional<Timing> in_place;
  double ratio = 1;  ///< of the time, out of place, to that of the first contender

  [[nodiscard]] oracle::Verdict verdict() const;
};

/// All processes of `world` make each call. Only the first has all the results.
class Bench {
 public:
  /// Opens the backends. A route that cannot run `problem` is left out.
  Bench(const problems::Problem& problem, std::span<const problems::BackendKind* const> kinds,
        std::span<const real::Route> routes, std::shared_ptr<real::HostCommunicator> world,
        BenchOptions options);

  [[nodiscard]] const std::vector<Contender>& contenders() const { return contenders_; }

  /// A sentence for each route that was left out.
  [[nodiscard]] const std::vector<std::string>& obstacles() const { return obstacles_; }

  /// Gives `take` a measurement for each contender. Returns false if Ctrl-C cut that short.
  bool measure(const problems::Problem& problem,
               const std::function<void(const Measurement&)>& take) const;

 private:
  [[nodiscard]] std::optional<Measurement> measure(const problems::Problem& problem,
                                                   const Contender& contender) const;
  [[nodiscard]] std::optional<Timing> time(const problems::Problem& problem,
                                           const Contender& contender, bool in_place) const;

  real::InterruptScope interrupt_;
  std::shared_ptr<real::HostCommunicator> world_;
  BenchOptions options_;
  std::deque<problems::Backend> backends_;
  std::vector<Contender> contenders_;
  std::vector<std::string> obstacles_;
};

}  // namespace vrank::latency
