// From the arguments of a call to the library's own terms.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <vrank/diagnosis/orders.hpp>
#include <vrank/packed/collective.hpp>

#include "call.hpp"

namespace vrank::python {

using Counts = std::optional<std::vector<Index>>;

struct Options {
  Kind kind = Kind::kAllReduce;
  std::string_view op;
  Index axis = 0;
  Index root = 0;
  Counts counts;
  diagnosis::RoundingRequest rounding;
};

/// In the defined order, whatever `options.rounding` says.
packed::Collective make_collective(const Options& options, Index ranks, Index columns, DType dtype);

/// Each may be None.
diagnosis::RoundingRequest take_rounding(nb::handle order, nb::handle accumulate,
                                         nb::handle divide);

/// Which slots count: a mask in the memory of the call, or lengths that are still on the host.
struct Valid {
  Mask mask;
  std::vector<Index> lengths;
};

/// At least one of the two is None.
Valid take_valid(Call& call, nb::handle mask, nb::handle lengths);

}  // namespace vrank::python
