#include "traffic.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include <vrank/error.hpp>
#include <vrank/schedule.hpp>

namespace vrank::predict {
namespace {

using Family = Algorithm::Family;

/// Every block goes straight to its rank. Nothing is combined on the way, so this is no schedule.
constexpr std::string_view kDirect = "direct";

struct Offer {
  std::optional<Family> family;  ///< none is `kDirect`
  bool in_nccl = false;          ///< MPI libraries have them all
};

std::vector<Offer> offers(Kind kind) {
  switch (kind) {
    case Kind::kAllReduce:
      return {{Family::kRing, true},        {Family::kTwoLevel, true},   {Family::kTree},
              {Family::kRecursiveDoubling}, {Family::kRecursiveHalving}, {Family::kSequential}};
    case Kind::kReduceScatter:
    case Kind::kAllGather: return {{Family::kRing, true}, {Family::kRecursiveHalving}};
    case Kind::kReduce:
    case Kind::kBroadcast:
      return {{Family::kSequential, true},
              {Family::kTree},
              {Family::kTwoLevel},
              {Family::kRing},
              {Family::kRecursiveHalving}};
    case Kind::kScan: return {{Family::kSequential, true}, {Family::kRecursiveDoubling, true}};
    case Kind::kGather:
    case Kind::kScatter: return {{std::nullopt, true}, {Family::kRecursiveHalving}};
    case Kind::kAllToAll: return {{std::nullopt, true}, {Family::kRecursiveDoubling}};
  }
  return {};
}

bool sends_whole_rows(Kind kind) { return kind == Kind::kReduce || kind == Kind::kBroadcast; }

bool only_root_is_busy(Kind kind) { return kind == Kind::kGather || kind == Kind::kScatter; }

void add_direct(Traffic& traffic, Kind kind) {
  const Layout layout = traffic.layout;
  const double near = layout.gpus - 1;
  const double far = layout.ranks() - layout.gpus;
  traffic.intra = {0, near, near / layout.ranks()};
  traffic.inter = {0, far, (only_root_is_busy(kind) ? 1 : layout.gpus) * far / layout.ranks()};
  Traffic::Share& slowest = far > 0 ? traffic.inter : traffic.intra;
  slowest.hops = std::min(slowest.queued, 1.0);
  slowest.queued -= slowest.hops;
}

/// How many of the `gpus` ranks of the busiest node have their partner on another node.
Index leaving(Index distance, Index gpus, Index nodes) {
  return nodes == 1 || gpus % (2 * distance) == 0 ? 0 : lesser(distance, gpus);
}

/// A ring, a chain or a tree. The row moves in pieces, so that all links work at once.
void add_pipeline(Traffic& traffic, const Schedule& schedule, int passes) {
  const auto [nodes, gpus] = traffic.layout;
  const auto add = [&](Traffic::Share& share, Index hops, double load) {
    if (hops == 0) return;
    share.hops += passes * hops;
    // Libraries run two trees, with half of the row each, in which no rank is busy twice.
    share.load = std::min<double>(share.load + load, passes);
  };
  for (const Schedule::Step& step : schedule.steps) {
    if (schedule.rotates) {
      const Index between = nodes > 1 ? ceil_div(step.rounds, gpus) : 0;
      const double load = static_cast<double>(passes * step.rounds) / step.parts;
      add(traffic.intra, step.rounds - between, load);
      add(traffic.inter, between, load);
      continue;
    }
    const bool astride = nodes > 1 && gpus % step.stride != 0;
    const Index between = astride ? greater<Index>(step.rounds / gpus, 1) : 0;
    // The way back uses a link's other direction, so the ends of a chain send only once. Below a
    // tree, the ranks take turns at being the ends.
    const auto load = [&](double hops) {
      return passes == 2 && traffic.tree ? 2 * hops / (hops + 1) : hops;
    };
    add(traffic.intra, step.rounds - between, load(step.rounds - between));
    add(traffic.inter, between, load(between));
  }
}

/// Partners swap, and each step waits for the one before.
void add_swaps(Traffic& traffic, const Schedule& schedule, Kind kind, int passes) {
  const Layout layout = traffic.layout;
  const bool alone = only_root_is_busy(kind);
  const auto add = [&](Index senders_to_other_nodes, int times, double part) {
    Traffic::Share& share = senders_to_other_nodes > 0 ? traffic.inter : traffic.intra;
    share.hops += times;
    share.load += times * part * (alone ? 1 : greater<Index>(senders_to_other_nodes, 1));
  };
  if (schedule.pairs > 0) {
    const int times = kind == Kind::kAllReduce ? 2 : 1;
    add(leaving(1, layout.gpus, layout.nodes), times, alone ? 1.0 / layout.ranks() : 1);
  }
  // Where pairs have become one rank, a node has half as many.
  const Index fewest = schedule.pairs > 0 ? ceil_div<Index>(layout.gpus, 2) : layout.gpus;
  for (const Schedule::Step& step : schedule.steps) {
    const Index senders = greater(leaving(step.distance, layout.gpus, layout.nodes),
                                  leaving(step.distance, fewest, layout.nodes));
    // In an all-to-all, half of the blocks are meant for the partner's side.
    add(senders, passes, (kind == Kind::kAllToAll ? 0.5 : 1.0) / step.parts);
  }
  traffic.pipelined = false;
}

/// What spreads data is the schedule of what collects it, run backwards at the same cost.
void add_schedule(Traffic& traffic, const Algorithm& algorithm, Kind kind) {
  const Kind forwards = cuts_rows(kind) || gathers(kind) ? Kind::kReduceScatter : kind;
  const Schedule schedule = make_schedule(algorithm, forwards, traffic.layout.ranks());
  const bool scatters = schedule.rotates || algorithm.family == Family::kRecursiveHalving;
  const bool returns = kind == Kind::kAllReduce || (sends_whole_rows(kind) && scatters);
  const int passes = returns && !schedule.symmetric ? 2 : 1;
  traffic.tree = algorithm.family == Family::kTree || algorithm.family == Family::kTwoLevel;
  if (schedule.symmetric || algorithm.family == Family::kRecursiveHalving) {
    add_swaps(traffic, schedule, kind, passes);
  } else {
    add_pipeline(traffic, schedule, passes);
  }
  traffic.one_way = sends_whole_rows(kind) && !returns;
}

Traffic traffic_of(const std::optional<Algorithm>& algorithm, Kind kind, Layout layout,
                   Library library) {
  Traffic traffic = {algorithm ? algorithm->name() : std::string(kDirect), layout};
  algorithm ? add_schedule(traffic, *algorithm, kind) : add_direct(traffic, kind);
  // One GPU has only its share of a node's adapters, while one MPI process can fill them.
  if (only_root_is_busy(kind) && library == Library::kNccl) traffic.inter.load *= layout.gpus;
  if (layout.gpus > 1 && !sends_whole_rows(kind)) traffic.copied = 1.0 / layout.ranks();
  return traffic;
}

}  // namespace

std::vector<Traffic> candidates(Kind kind, Layout layout, Library library,
                                std::span<const std::string> algorithms) {
  std::vector<Traffic> all;
  std::vector<Traffic> chosen;
  for (const auto& [family, in_nccl] : offers(kind)) {
    const auto algorithm = family ? std::optional(Algorithm{*family, layout.gpus}) : std::nullopt;
    all.push_back(traffic_of(algorithm, kind, layout, library));
    // On one node, two levels are a chain.
    const bool pointless = family == Family::kTwoLevel && layout.nodes == 1;
    if ((in_nccl || library == Library::kMpi) && !pointless) chosen.push_back(all.back());
  }
  if (algorithms.empty()) return chosen;

  chosen.clear();
  for (const std::string& name : algorithms) {
    if (name == "all") return all;
    const auto match = std::ranges::find_if(all, [&](const Traffic& traffic) {
      return traffic.algorithm == name || traffic.algorithm.starts_with(name + ':');
    });
    if (match == all.end()) {
      std::vector<std::string> names(all.size());
      std::ranges::transform(all, names.begin(), &Traffic::algorithm);
      throw InputError(
          fmt::format("--algorithm: '{}' is none of this collective's here: {}, or all", name,
                      fmt::join(names, ", ")));
    }
    if (std::ranges::count(chosen, match->algorithm, &Traffic::algorithm) == 0)
      chosen.push_back(*match);
  }
  return chosen;
}

}  // namespace vrank::predict
