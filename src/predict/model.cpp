#include "model.hpp"

#include <algorithm>
#include <cmath>

namespace vrank::predict {
namespace {

constexpr double kBytesPerMicrosecond = 1e3;  // at a rate of 1
constexpr double kShortest = 1e-3;            // keeps logarithms finite if all latencies are 0

double eighth_power(double x) { return x * x * x * x * x * x * x * x; }

/// The slower of two things that go on at once, and up to 9% more where they are alike.
double slower_of(double a, double b) {
  const auto [less, more] = std::minmax(a, b);
  return less > 0 ? more * std::sqrt(std::sqrt(std::sqrt(1 + eighth_power(less / more)))) : more;
}

/// Libraries change protocol, and the number of channels, in several steps; this is their outline.
double cheaper_of(double a, double b) { return a + b > 0 ? a * b / (a + b) : 0; }

Cost cost_on(const Links& links, const Traffic& traffic, double bytes, const Parameters& p) {
  const auto waits = [&](const Traffic::Share& share) {
    return share.hops + p[kGap] * share.queued;
  };
  const double latency =
      waits(traffic.intra) * links.intra_latency_us + waits(traffic.inter) * links.inter_latency_us;

  const double intra = (traffic.intra.load + p[kCopy] * traffic.copied) / links.intra_rate;
  const double inter = traffic.inter.load / links.inter_rate;
  const double transfer = (traffic.pipelined ? slower_of(intra, inter) : intra + inter) * bytes /
                          kBytesPerMicrosecond / (traffic.tree ? p[kTreeEfficiency] : 1);
  const double protocol =
      cheaper_of(p[kEagerCost] * transfer, p[kBulkHops] * latency + p[kBulkSetup]);

  const double start = traffic.one_way
                           ? p[kOverlap] * latency
                           : latency + (traffic.layout.nodes > 1 ? p[kNetworkLaunch] : 0);
  const double busy = std::max(p[kLaunch] + start + transfer + protocol, kShortest);
  const double time = slower_of(busy, p[kIssue]);
  const double seen = eighth_power(busy / time) / busy;
  return {time, transfer * seen, protocol * seen};
}

}  // namespace

Cost cost_of(std::span<const Traffic> candidates, double bytes, const Parameters& parameters) {
  const Links links = links_of(parameters, candidates.front().layout);
  Cost best;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const Cost cost = cost_on(links, candidates[i], bytes, parameters);
    if (i > 0 && cost.time_us >= best.time_us) continue;
    best = cost;
    best.choice = i;
  }
  return best;
}

Parameters elasticities(std::span<const Traffic> candidates, double bytes,
                        const Parameters& parameters) {
  constexpr double kStep = 1e-5;
  const Cost cost = cost_of(candidates, bytes, parameters);
  Parameters result{};
  Parameters lower = parameters;
  for (std::size_t i = 0; i < result.size(); ++i) {
    lower[i] *= 1 - kStep;
    const double time = cost_of(candidates.subspan(cost.choice, 1), bytes, lower).time_us;
    result[i] = (1 - time / cost.time_us) / kStep;
    lower[i] = parameters[i];
  }
  return result;
}

}  // namespace vrank::predict
