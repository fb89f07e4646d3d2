#include <vrank/latency/timer.hpp>

#include <unistd.h>

#include <algorithm>
#include <vector>

#include <vrank/latency/statistics.hpp>

#include "gpu.hpp"
#include "job_clock.hpp"

namespace vrank::latency {
namespace {

/// One call on one process.
struct Sample {
  double entered;
  double took;
  double launch;
};

/// Pushes a call's data out of the caches, by copying more than they hold.
class Evictor {
 public:
  explicit Evictor(const problems::Backend& backend) : engine_(backend.engine()) {
    if (engine_.on_host()) {
      // The processes of a host do it together.
      const int sharing = backend.world() != nullptr ? backend.world()->local_processes() : 1;
      half_ = std::max<Index>(Index{32} << 20,
                              2 * sysconf(_SC_LEVEL3_CACHE_SIZE) / std::max(sharing, 2));
    }
    problems::together(backend.world(), [&] { buffer_ = engine_.allocate(2 * half_); });
    engine_.fill(buffer_.get(), std::byte{1}, 2 * half_);
  }

  void evict() const { engine_.copy(buffer_.get(), buffer_.get() + half_, half_); }

 private:
  packed::Engine& engine_;
  Index half_ = Index{256} << 20;
  packed::Buffer buffer_ = packed::no_buffer();
};

/// Makes the calls in rounds. Only between those do the processes talk, and look for Ctrl-C.
class Timer {
 public:
  Timer(problems::Execution& execution, const problems::Backend& backend,
        const BenchOptions& options, bool restores)
      : execution_(execution), backend_(backend), options_(options), restores_(restores) {
    if (options.cold) evictor_.emplace(backend);
  }

  std::optional<Times> run(const real::InterruptScope& interrupt) {
    // The first calls are rounds of their own: they show how long a call and its launch take.
    Index calls = 1;
    for (Index next = -options_.warmup; next < options_.iterations;) {
      calls = std::min(calls, options_.iterations - next);
      const double took = round(next, calls);
      if (interrupt.requested(world_)) return std::nullopt;
      next += calls;
      constexpr double kRoundUs = 2e5;
      const double most = std::max(64, (1 << 17) / backend_.processes());
      if (next + options_.warmup > 1)
        calls =
            static_cast<Index>(std::clamp(kRoundUs * static_cast<double>(calls) / took, 1., most));
    }
    Times times = {median(times_), percentile_99(times_)};
    if (world_ != nullptr) times.skew_us = median(skews_);
    if (!on_host_) times.launch_us = median(launches_);
    return times;
  }

 private:
  Sample call() {
    if (restores_) execution_.reset();
    if (evictor_) evictor_->evict();
    if (!on_host_) engine_.wait();
    if (world_ != nullptr) world_->barrier();
    Sample sample = {now_us(), 0, 0};
    if (on_host_) {
      execution_.launch();
      sample.took = now_us() - sample.entered;
      return sample;
    }
    gpu::hold(engine_.stream(), hold_us_);
    sample.took = engine_.time([&] {
      const double start = now_us();
      execution_.launch();
      sample.launch = now_us() - start;
    });
    return sample;
  }

  /// Calls below 0 are the warm-up. Returns how long the round took, the same on every process.
  double round(Index first, Index calls) {
    std::vector<Sample> own(calls);
    const double start = now_us();
    for (Sample& sample : own) sample = call();
    const Sample whole = {start, now_us() - start, 0};
    clock_.synchronise();
    for (Sample& sample : own) sample.entered = clock_.to_job(sample.entered);
    own.push_back(whole);
    const auto all = share_values(world_, own);
    execution_.take_calls();

    std::vector<double> launches;
    for (Index i = 0; i < calls; ++i) {
      const auto most = [&](auto value) {
        double largest = value(all[0][i]);
        for (const auto& samples : all) largest = std::max(largest, value(samples[i]));
        return largest;
      };
      launches.push_back(most([](const Sample& one) { return one.launch; }));
      if (first + i < 0) continue;
      const double last_in = most([](const Sample& one) { return one.entered; });
      times_.push_back(most([&](const Sample& one) { return one.entered - last_in + one.took; }));
      skews_.push_back(most([&](const Sample& one) { return last_in - one.entered; }));
      launches_.push_back(launches.back());
    }
    constexpr double kLongestHoldUs = 2000;
    hold_us_ = std::min(kLeastHoldUs + 2 * median(launches), kLongestHoldUs);
    return std::max(all[0].back().took, 1e-3);
  }

  static constexpr double kLeastHoldUs = 30;

  problems::Execution& execution_;
  const problems::Backend& backend_;
  const BenchOptions& options_;
  bool restores_;
  packed::Engine& engine_ = backend_.engine();
  bool on_host_ = engine_.on_host();
  real::HostCommunicator* world_ = backend_.world();
  JobClock clock_{world_};
  std::optional<Evictor> evictor_;
  double hold_us_ = kLeastHoldUs;  // the same on every process, so that it adds no skew
  std::vector<double> times_;
  std::vector<double> skews_;
  std::vector<double> launches_;
};

}  // namespace

std::optional<Times> time_calls(problems::Execution& execution, const problems::Backend& backend,
                                const BenchOptions& options, bool restores,
                                const real::InterruptScope& interrupt) {
  return Timer(execution, backend, options, restores).run(interrupt);
}

}  // namespace vrank::latency
