#include "arguments.hpp"

#include <fmt/format.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include <vrank/error.hpp>

namespace vrank::python {
namespace {

Valid take_mask(Call& call, nb::handle value) {
  const Array* mask = &call.take(value, "mask");
  if (!std::ranges::equal(mask->extents, call.first().extents)) {
    throw InputError(fmt::format("mask has the shape {}, but x has {}", to_string(mask->shape()),
                                 to_string(call.first().shape())));
  }
  if (mask->dtype != DType::kBool) mask = &call.take(helper("as_bools")(mask->object), "mask");
  const Rows rows = call.groups(*mask, mask->rank_axis(0)).first;
  return {{reinterpret_cast<const std::uint8_t*>(rows.data), rows.pitch}};
}

Valid take_lengths(Call& call, nb::handle value) {
  const Array& x = call.first();
  const Index ranks = x.extents[x.rank_axis(0)];
  Valid valid;
  if (Library::of(value) != nullptr) {
    const Array& array = call.take(value, "lengths");
    if (is_float(array.dtype) || array.dtype == DType::kBool) {
      throw InputError(fmt::format("lengths must be integers, not {}", name_of(array.dtype)));
    }
    if (array.shape() != Shape{ranks}) {
      throw InputError(fmt::format("lengths has the shape {}, but there are {} ranks",
                                   to_string(array.shape()), ranks));
    }
    if (array.library->immutable) return take_lengths(call, array.object.attr("tolist")());
    const auto* lengths = reinterpret_cast<const Index*>(call.dense(array, DType::kInt64).data);
    if (array.device != kHost) return {{.lengths = lengths}};  // to look at them would mean a wait
    valid.lengths.assign(lengths, lengths + ranks);
  } else if (!nb::try_cast(value, valid.lengths)) {
    throw nb::type_error("lengths must be a list or an array of integers");
  }
  check_lengths(valid.lengths, ranks, x.elements() / std::max<Index>(ranks, 1));
  return valid;
}

}  // namespace

packed::Collective make_collective(const Options& options, Index ranks, Index columns,
                                   DType dtype) {
  Pattern pattern(options.kind, ranks, columns, options.root, options.counts);
  if (!reduces(options.kind)) return {std::move(pattern), dtype};
  return {std::move(pattern), packed::find_reduction(options.op, dtype)};
}

diagnosis::RoundingRequest take_rounding(nb::handle order, nb::handle accumulate,
                                         nb::handle divide) {
  diagnosis::RoundingRequest request;
  if (!order.is_none()) request.order = nb::str(order).c_str();
  if (!accumulate.is_none()) request.accumulate = take_dtype(accumulate);
  if (!divide.is_none()) request.divide = diagnosis::parse_divide(nb::str(divide).c_str());
  return request;
}

Valid take_valid(Call& call, nb::handle mask, nb::handle lengths) {
  if (mask.is_none()) return lengths.is_none() ? Valid() : take_lengths(call, lengths);
  if (!lengths.is_none()) throw InputError("give mask or lengths, not both");
  return take_mask(call, mask);
}

}  // namespace vrank::python
