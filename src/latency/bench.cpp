#include <vrank/latency/bench.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <thread>
#include <vector>

namespace vrank::latency {
namespace {

void keep_slowest(real::HostCommunicator& world, std::vector<double>& times) {
  const std::size_t bytes = times.size() * sizeof(double);
  std::vector<double> theirs(times.size());
  for (const std::string& shared :
       world.share({reinterpret_cast<const char*>(times.data()), bytes})) {
    std::memcpy(theirs.data(), shared.data(), bytes);
    std::ranges::transform(times, theirs, times.begin(), greater<double>);
  }
}

}  // namespace

Measurement measure(const problems::Problem& problem, const problems::Backend& backend,
                    real::Route route, const BenchOptions& options) {
  real::HostCommunicator* world = backend.world();
  const auto execution = problem.prepare(backend, {route, problems::Loading::kUpFront});
  const std::function<void()> launch = [&] { execution->launch(); };
  std::vector<double> times;
  for (Index i = -options.warmup; i < options.iterations; ++i) {
    if (world != nullptr) world->barrier();
    const double time = backend.engine().time(launch);
    if (i >= 0) times.push_back(time);
  }
  execution->take_calls();

  Measurement result = {.backend = backend.kind().name,
                        .processes = backend.processes(),
                        .shared_gpu = backend.shares_gpu()};
  if (world != nullptr) {
    keep_slowest(*world, times);
    result.route = route;
    const bool crowded =
        world->local_processes() > static_cast<int>(std::thread::hardware_concurrency());
    result.oversubscribed =
        std::ranges::count(world->share(crowded ? "crowded" : ""), "crowded") > 0;
  }
  std::ranges::sort(times);
  result.time_us = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  result.p99_us = times[ceil_div<std::size_t>(99 * times.size(), 100) - 1];
  const problems::Summary& summary = problem.summary();
  result.algbw = static_cast<double>(summary.size_bytes) / result.time_us / 1e3;
  result.busbw = result.algbw * bus_factor(summary.kind, summary.group_ranks);
  if (options.check) result.finding = execution->judge(backend.engine());
  return result;
}

}  // namespace vrank::latency
