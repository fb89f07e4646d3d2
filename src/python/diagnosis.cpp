// The compiled halves of check and drift; _diagnosis.py has their signatures and result types.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <limits>

#include <vrank/diagnosis/check.hpp>
#include <vrank/diagnosis/drift.hpp>
#include <vrank/error.hpp>

#include "arguments.hpp"
#include "bindings.hpp"

namespace vrank::python {
namespace {

using namespace nb::literals;
using Fields = nb::typed<nb::dict, nb::str, nb::any>;

constexpr Index kAlwaysLong = std::numeric_limits<Index>::max();

Kind kind_called(const std::string& name) {
  const auto swapped = [](std::string text, char from, char to) {
    std::ranges::replace(text, from, to);
    return text;
  };
  if (const auto kind = parse_kind(swapped(name, '_', '-'))) return *kind;
  throw InputError(fmt::format("unknown collective '{}'; the collectives are {}", name,
                               swapped(fmt::format("{}", fmt::join(kKindNames, ", ")), '-', '_')));
}

/// The one result, whole or flat, or each rank's copy of it.
std::vector<const std::byte*> take_copies(Call& call, nb::handle value,
                                          const packed::Collective& collective,
                                          std::optional<DType> wire) {
  const Array& result = call.take(value, "result");
  const Pattern& pattern = collective.pattern;
  const auto row = call.first().extents.subspan(1);
  const Shape one = pattern.result_shape({row.begin(), row.end()});
  Shape each = one;
  each.insert(each.begin(), pattern.ranks);
  const Shape given = result.shape();
  const bool single = given == one || given == Shape{element_count(one)};
  // JAX has no int64 unless it is asked to.
  const bool ranks = collective.output == DType::kInt64 && result.dtype == DType::kInt32 &&
                     collective.reduction && collective.reduction->uses_rank;
  const bool on_wire = result.dtype == wire && is_float(collective.output) &&
                       size_of(*wire) < size_of(collective.output);
  // A plain number has no dtype of its own, but must be one of the result's values.
  const bool plain = nb::isinstance<nb::float_>(value) || nb::isinstance<nb::int_>(value);
  const bool fits = plain && Library::of(value) == nullptr &&
                    call.dense(result, collective.output).object.attr("item")().equal(value);
  if ((result.dtype != collective.output && !ranks && !on_wire && !fits) ||
      (!single && (given != each || !pattern.replicated()))) {
    throw InputError(fmt::format("result is {} {}, but the collective gives {} {}",
                                 name_of(result.dtype), to_string(given),
                                 name_of(collective.output), to_string(one)));
  }
  const std::byte* first = call.dense(result, collective.output).data;
  std::vector<const std::byte*> copies(single ? 1 : pattern.ranks);
  for (Index copy = 0; copy < std::ssize(copies); ++copy) {
    copies[copy] = first + copy * collective.bytes(pattern.units());
  }
  return copies;
}

nb::object number(oracle::Number value, DType dtype) {
  if (is_float(dtype)) return nb::float_(static_cast<double>(value));
  if (value < 0) return nb::int_(static_cast<std::int64_t>(value));
  return nb::int_(static_cast<std::uint64_t>(value));
}

std::optional<std::string_view> divide_name(Divide divide) {
  return divide == Divide::kNever ? std::nullopt : std::optional(diagnosis::name_of(divide));
}

template <class... Named>
Fields fields(Named... named) {
  return nb::borrow<Fields>(
      nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(std::move(named)...));
}

Fields view(const diagnosis::Checked& checked) {
  const oracle::Finding& finding = checked.finding;
  const oracle::Cause& cause = finding.cause;
  const oracle::Element& first = finding.first;
  Fields all = fields("verdict"_a = name_of(finding.verdict), "message"_a = checked.message(),
                      "order"_a = checked.replayed_order(), "wrong"_a = finding.wrong,
                      "max_abs_error"_a = finding.max_abs_error);
  if (finding.has_cause()) {
    all["cause"] =
        fields("kind"_a = name_of(cause.kind), "rank"_a = cause.rank, "factor"_a = cause.factor,
               "shift"_a = cause.shift, "bit"_a = cause.bit,
               "wire"_a = cause.wire ? std::optional(name_of(*cause.wire)) : std::nullopt);
  }
  if (checked.replayed_order()) {
    all["accumulate"] = name_of(checked.order->accumulate);
    all["divide"] = divide_name(checked.order->divide);
  }
  if (finding.fails()) {
    all["first"] = fields(
        "rank"_a = first.rank, "index"_a = first.index, "got"_a = number(first.got, first.dtype),
        "exact"_a = number(first.exact, first.dtype), "bound"_a = static_cast<double>(first.bound));
  }
  return all;
}

Fields check(nb::handle x, nb::handle result, std::string_view op, nb::handle wire, double scale,
             const std::string& kind, nb::handle order, nb::handle accumulate, nb::handle divide,
             nb::handle mask, nb::handle lengths, Index root, Counts counts) {
  Call call(x, "x");
  const Array& input = call.first();
  Rows rows = call.groups(input, input.rank_axis(0)).first;
  const packed::Collective collective = make_collective(
      {kind_called(kind), op, 0, root, std::move(counts)}, rows.count, rows.columns, input.dtype);
  const Valid valid = take_valid(call, mask, lengths);
  rows.mask = valid.lengths.empty() ? valid.mask : Mask{.lengths = valid.lengths.data()};
  if (rows.mask.present() && (op != "sum" || collective.pattern.kind > Kind::kReduceScatter)) {
    throw InputError("mask and lengths are for a sum whose result is one row");
  }
  const std::vector<const std::byte*> copies = take_copies(
      call, result, collective, wire.is_none() ? std::nullopt : std::optional(take_dtype(wire)));
  const diagnosis::CheckOptions options = {
      wire.is_none() ? std::nullopt : std::optional(take_dtype(wire)), scale,
      take_rounding(order, accumulate, divide)};
  diagnosis::Checked checked;
  call.run(kAlwaysLong, [&](packed::Engine& /*host*/) {
    checked = diagnosis::check(collective, rows, copies, options);
  });
  return view(checked);
}

Fields drift(nb::handle x, std::string_view op, std::vector<std::string> orders,
             const std::vector<nb::object>& accumulate, const std::vector<std::string>& divide,
             std::optional<double> tolerance) {
  diagnosis::DriftOptions options = {.orders = std::move(orders), .tolerance = tolerance};
  std::ranges::transform(accumulate, std::back_inserter(options.accumulate), take_dtype);
  std::ranges::transform(divide, std::back_inserter(options.divide), diagnosis::parse_divide);
  Call call(x, "x");
  const Array& input = call.first();
  const Rows rows = call.groups(input, input.rank_axis(0)).first;
  const packed::Collective collective =
      make_collective({Kind::kAllReduce, op}, rows.count, rows.columns, input.dtype);
  diagnosis::Drift drift;
  call.run(kAlwaysLong, [&](packed::Engine& engine) {
    Resident source(rows);
    drift = diagnosis::drift(engine, collective, source, options);
  });
  nb::list table;
  for (const diagnosis::DriftRow& row : drift.rows) {
    table.append(fields("order"_a = row.order, "accumulate"_a = name_of(row.accumulate),
                        "divide"_a = divide_name(row.divide), "max_rel_error"_a = row.max_rel_error,
                        "rms_rel_error"_a = row.rms_rel_error, "overflowed"_a = row.overflowed,
                        "underflowed"_a = row.underflowed));
  }
  return fields("rows"_a = table, "tolerance"_a = drift.tolerance, "cheapest"_a = drift.cheapest,
                "best"_a = drift.best, "unmeasured"_a = drift.unmeasured);
}

}  // namespace

void bind_diagnosis(nb::module_& module) {
  const auto optional = [](const char* name) { return nb::arg(name).none(); };
  module.def("check", &check, "x"_a, "result"_a, "op"_a, optional("wire"), "scale"_a,
             "collective"_a, optional("order"), optional("accumulate"), optional("divide"),
             optional("mask"), optional("lengths"), "root"_a, optional("counts"));
  module.def("drift", &drift, "x"_a, "op"_a, "orders"_a, "accumulate"_a, "divide"_a,
             optional("tolerance"));
}

}  // namespace vrank::python
