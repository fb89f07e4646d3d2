// A cluster, as far as the time of a collective depends on it.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <vrank/portable.hpp>

namespace vrank::predict {

/// Ranks fill one node after the other.
struct Layout {
  Index nodes = 1;
  Index gpus = 1;  ///< ranks on each node

  [[nodiscard]] Index ranks() const { return nodes * gpus; }
  [[nodiscard]] std::string name() const;  ///< such as "2x8"
  auto operator<=>(const Layout&) const = default;
};

/// Decides which algorithms there are, and what is typical of the parameters.
enum class Library : std::uint8_t { kNccl, kMpi };

std::string_view name_of(Library library);

/// Times are in microseconds, and rates in 10^9 bytes a second in each direction.
enum Parameter : std::uint8_t {
  kLaunch,          ///< of any call
  kNetworkLaunch,   ///< on top of that, if the call waits for other nodes
  kIssue,           ///< the host issues calls no faster than this
  kIntraLatency,    ///< of a message within a node
  kInterLatency,    ///< of a message between nodes
  kGap,             ///< the share of its latency that a message adds if others are under way
  kOverlap,         ///< the share of a one-way pipeline's latency that calls in a row do not hide
  kIntraRate,       ///< of one GPU, if two of a node talk
  kCrowding,        ///< that rate falls with this power of the number of GPUs
  kAdapterRate,     ///< of a node's network, if one GPU uses it
  kAdapterScaling,  ///< that rate grows with this power of the number of GPUs ...
  kLineRate,        ///< ... up to this; 0 if no limit is known
  kCopy,            ///< the cost of copying a rank's own block, against that of sending it
  kTreeEfficiency,  ///< the share of the links' rates that a tree reaches
  kEagerCost,       ///< the protocol for small messages takes this many transfer times more
  kBulkHops,        ///< the one for large messages takes this many latencies more ...
  kBulkSetup,       ///< ... and this time
  kParameterCount,
};

using Parameters = std::array<double, kParameterCount>;

struct ParameterInfo {
  /// What is expected before anything is measured: a log-normal distribution.
  struct Prior {
    double typical;
    double deviation;  ///< of the logarithm; 0 if the parameter is never fitted
  };

  std::string_view name;
  std::array<Prior, 2> priors;  ///< in the order of Library
  double least;
  double most;

  [[nodiscard]] const Prior& prior(Library library) const {
    return priors.at(static_cast<std::size_t>(library));
  }
};

/// In the order of Parameter.
const std::array<ParameterInfo, kParameterCount>& parameter_table();

Parameters typical_parameters(Library library);

/// The links of one layout.
struct Links {
  double intra_latency_us = 0;
  double intra_rate = 0;  ///< of one GPU
  double inter_latency_us = 0;
  double inter_rate = 0;  ///< of one node
};

Links links_of(const Parameters& parameters, Layout layout);

}  // namespace vrank::predict
