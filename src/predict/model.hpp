// The time that traffic takes on a cluster.
#pragma once

#include <cstddef>
#include <span>

#include "traffic.hpp"

namespace vrank::predict {

struct Cost {
  double time_us = 0;
  double transfer_share = 0;  ///< of the time: moving the bytes at the links' full rates
  double protocol_share = 0;  ///< of the time: the price of the cheaper protocol
  std::size_t choice = 0;     ///< the fastest of the candidates
};

Cost cost_of(std::span<const Traffic> candidates, double bytes, const Parameters& parameters);

/// For each parameter, the power of it with which the time grows.
Parameters elasticities(std::span<const Traffic> candidates, double bytes,
                        const Parameters& parameters);

}  // namespace vrank::predict
