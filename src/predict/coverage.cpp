#include "coverage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include <vrank/latency/sizes.hpp>

namespace vrank::predict {
namespace {

/// nccl-tests rounds sizes down to whole elements for each rank.
constexpr double kSameSize = 1.01;

/// PCIe 5.0 x16. A slower link within a node is likely to be shared.
constexpr double kFastestBus = 64;

template <class Predicate>
Extent extent_of(const std::vector<Sample>& samples, Predicate counts) {
  std::set<Layout> layouts;
  std::set<Index> sizes;
  for (const Sample& sample : samples) {
    if (!counts(sample)) continue;
    layouts.insert(sample.layout);
    // The largest double below 2^63.
    sizes.insert(static_cast<Index>(std::min(sample.bytes, 0x1.fffffffffffffp62)));
  }
  if (layouts.empty()) return {};
  return {{layouts.begin(), layouts.end()}, *sizes.begin(), *sizes.rbegin()};
}

template <class Count>
double doublings_outside(const std::vector<Layout>& layouts, Layout layout, Count count) {
  const auto level = [&](Layout of) { return std::log2(std::invoke(count, of)); };
  const auto [least, most] = std::ranges::minmax(layouts, {}, level);
  return std::max({level(least) - level(layout), level(layout) - level(most), 0.0});
}

}  // namespace

Coverage::Coverage(const Basis& basis, Kind kind, Layout layout)
    : layout_(layout),
      measured_(basis.measured),
      has_kind_(std::ranges::count(basis.samples, kind, &Sample::kind) > 0),
      all_(
          extent_of(basis.samples, [&](const Sample& s) { return s.kind == kind || !has_kind_; })) {
  const auto is_near = [&](const Sample& s) { return s.kind == kind && s.layout == layout; };
  for (const Sample& sample : basis.samples) {
    if (is_near(sample)) sizes_.push_back(sample.bytes);
  }
  near_ = sizes_.empty() ? all_ : extent_of(basis.samples, is_near);
  if (all_.layouts.empty()) return;
  doublings_ = std::max(doublings_outside(all_.layouts, layout, &Layout::nodes) +
                            doublings_outside(all_.layouts, layout, &Layout::gpus),
                        doublings_outside(all_.layouts, layout, &Layout::ranks));

  std::set<Index> sharers;
  for (const Sample& sample : basis.samples) {
    if (sample.layout.gpus > 1) sharers.insert(sample.layout.gpus);
  }
  if (sharers.size() == 1 && layout.gpus > 1 && basis.parameters[kIntraRate] < kFastestBus)
    bus_doublings_ = distance({1, *sharers.begin()}, {1, layout.gpus});
}

bool Coverage::spans(Index bytes) const {
  return bytes * kSameSize >= near_.least_bytes && bytes <= near_.most_bytes * kSameSize;
}

Support Coverage::support(Index bytes) const {
  if (!has_kind_ || doublings_ > 0 || !spans(bytes)) return Support::kExtrapolated;
  const auto same = [&](double size) {
    return size <= bytes * kSameSize && bytes <= size * kSameSize;
  };
  return measured_ && std::ranges::any_of(sizes_, same) ? Support::kMeasured
                                                        : Support::kInterpolated;
}

double Coverage::nearest(double bytes) const {
  return near_.layouts.empty() ? bytes
                               : std::clamp<double>(bytes, near_.least_bytes, near_.most_bytes);
}

double Coverage::variance(double bytes, const Cost& cost, const Cost& nearest_cost) const {
  // Each doubling of the cluster may bring a further tier of switches, or congestion.
  const double layout = 0.05 * doublings_;
  const double bus = 0.7 * bus_doublings_ * cost.transfer_share;
  const double collective = has_kind_ ? 0 : 0.2;
  // Only a time that is all transfer is sure to grow as the size does.
  const double steps = std::abs(std::log2(std::max(bytes, 1.0) / std::max(nearest(bytes), 1.0)));
  const double size = std::min(0.05 * steps, 0.3) *
                      (1 - std::min(cost.transfer_share, nearest_cost.transfer_share));
  return layout * layout + bus * bus + collective * collective + size * size;
}

std::optional<Extent> Coverage::extent() const {
  return has_kind_ ? std::optional(all_) : std::nullopt;
}

std::vector<std::string> Coverage::notes(std::span<const Index> sizes) const {
  if (all_.layouts.empty())
    return {
        "Extrapolates from the given figures and the library's typical costs: nothing is "
        "measured."};
  std::vector<std::string> notes;
  if (!has_kind_)
    notes.emplace_back("Extrapolates from other collectives: this one is not measured.");
  if (std::ranges::count(all_.layouts, layout_) == 0) {
    std::vector<std::string> names(all_.layouts.size());
    std::ranges::transform(all_.layouts, names.begin(), &Layout::name);
    notes.push_back(fmt::format("{} to {} from {} (nodes x GPUs).",
                                doublings_ > 0 ? "Extrapolates" : "Interpolates", layout_.name(),
                                fmt::join(names, ", ")));
  }
  if (doublings_ > 3) {
    notes.push_back(fmt::format(
        "That is {:.0f} times beyond the measured layouts. It assumes the same links throughout, "
        "and no range has been tested this far out.",
        std::exp2(doublings_)));
  }
  if (bus_doublings_ > 0) {
    notes.emplace_back(
        "The ranks of a node seem to share a bus. To see how it takes more of them, measure a "
        "second number of ranks on a node.");
  }
  if (!std::ranges::all_of(sizes, [&](Index bytes) { return spans(bytes); })) {
    notes.push_back(fmt::format("Extrapolates in size from measurements of {} to {} bytes.",
                                latency::size_text(near_.least_bytes),
                                latency::size_text(near_.most_bytes)));
  }
  return notes;
}

}  // namespace vrank::predict
