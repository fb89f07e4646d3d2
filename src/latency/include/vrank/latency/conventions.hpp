// nccl-tests' names and bandwidths.
#pragma once

#include <optional>
#include <string_view>

#include <vrank/pattern.hpp>

namespace vrank::latency {

/// Size over time, in 10^9 bytes a second.
inline double algorithm_bandwidth(Index bytes, double time_us) {
  return bytes == 0 ? 0 : static_cast<double>(bytes) / time_us / 1e3;
}

/// What nccl-tests multiplies `algbw` by to get `busbw`.
double bus_factor(Kind kind, Index ranks);

/// vrank's name for one of nccl-tests' dtypes or ops: "float32" for "float", "mean" for "avg". Any
/// other name is returned as it is.
std::string_view own_name(std::string_view name);

}  // namespace vrank::latency
