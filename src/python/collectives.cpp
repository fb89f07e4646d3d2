#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "layouts.hpp"

namespace vrank::python {
namespace {

using namespace nb::literals;

AnyArray masked_sum(const PackedArray& x, const Numbers& mask, const Numbers& lengths,
                    const AnyArray& out) {
  const Options options = {Kind::kReduceScatter, "sum"};
  if (mask.is_none() && lengths.is_none()) return run(helper("pad")(x), options, out);
  Call call(x, "x");
  const Valid valid = take_valid(call, mask, lengths);
  const Array& input = call.first();
  return run_packed(call, options, 0, call.groups(input, input.rank_axis(0)), out, valid);
}

void bind_named_problems(nb::module_& module) {
  const auto out = "out"_a = nb::none();
  module.def(
      "all_reduce_mean",
      [](const PackedArray& x, const AnyArray& out) {
        return run(x, {Kind::kAllReduce, "mean"}, out);
      },
      "x"_a, out,
      "The mean over ranks: (R, ...) gives (...).\n\n"
      "It is finite whenever the exact mean is. An integer mean is cut toward zero.");
  module.def("reduce_scatter_masked_sum", &masked_sum, "x"_a, "mask"_a = nb::none(),
             "lengths"_a = nb::none(), out,
             "The sum over ranks of the valid slots: (R, ...) gives (...), all blocks together.\n\n"
             "Give `mask`, in the shape of x; or `lengths`, the valid prefix of each flattened "
             "row,\nas a list or an array on x's device; or as x a list of 1-D arrays of any "
             "lengths.\nA masked slot never matters, even if it holds NaN.");
  module.def(
      "bitmask_or_popcount",
      [](const PackedArray& x, const AnyArray& out) {
        return run(x, {Kind::kAllReduce, "or-popcount"}, out);
      },
      "x"_a, out,
      "The number of set bits in the OR over ranks: integers (R, ...) give float32 (...).");
}

/// `kField` is the one option, if any, that only this kind has.
template <auto... kField>
auto reduction(Kind kind) {
  return [kind](const PackedArray& x, std::string_view op, Index axis, const OrderName& order,
                const AnyDType& accumulate, const AnyArray& out, const Text& divide,
                std::remove_cvref_t<decltype(Options().*kField)>... value) {
    Options options = {kind, op, axis, 0, {}, take_rounding(order, accumulate, divide)};
    ((options.*kField = std::move(value)), ...);
    return run(x, options, out);
  };
}

void bind_reductions(nb::module_& module) {
  const auto define = [&](const char* name, auto function, const char* about, const auto&... last) {
    module.def(name, function, "x"_a, "op"_a = "sum", "axis"_a = 0, "order"_a = nb::none(),
               "accumulate"_a = nb::none(), "out"_a = nb::none(), nb::kw_only(),
               "divide"_a = nb::none(), last..., about);
  };
  define(
      "all_reduce", reduction(Kind::kAllReduce),
      "`op` over the ranks, which lie along `axis`: (R, ...) gives (...).\n\n"
      "The ops are sum, prod, min, max, mean, and, or, xor, logsumexp and argmax. Each index of\n"
      "the axes before `axis` is a group of ranks of its own.\n\n"
      "`order` is a library's way of adding, such as \"ring\", or a file from `vrank learn`. Each\n"
      "step is then rounded to the dtype of x, or to `accumulate`. A mean may `divide` \"after\"\n"
      "the sum, \"before\" it, or by a rounded \"reciprocal\".");
  define("reduce", reduction<&Options::root>(Kind::kReduce),
         "What `root` gets of a reduction: (R, ...) gives (...). See all_reduce.", "root"_a = 0);
  define("reduce_scatter", reduction<&Options::counts>(Kind::kReduceScatter),
         "All ranks' blocks of a reduction together: (R, ...) gives (...). See all_reduce.\n\n"
         "`counts` are the sizes of the blocks.",
         "counts"_a = nb::none());
  module.def(
      "scan",
      [](const PackedArray& x, std::string_view op, Index axis, const AnyArray& out) {
        return run(x, {Kind::kScan, op, axis}, out);
      },
      "x"_a, "op"_a = "sum", "axis"_a = 0, "out"_a = nb::none(),
      "Row r of the result is `op` over ranks 0 to r: (R, ...) gives (R, ...). See all_reduce.");
}

void bind_moves(nb::module_& module) {
  const auto root = "root"_a = 0;
  const auto counts = "counts"_a = nb::none();
  const auto define = [&](const char* name, auto function, const char* about,
                          const auto&... first) {
    module.def(name, function, "x"_a, first..., "axis"_a = 0, "out"_a = nb::none(), about);
  };
  const auto among_all = [](Kind kind) {
    return [kind](const PackedArray& x, Counts counts, Index axis, const AnyArray& out) {
      return run(x, {kind, {}, axis, 0, std::move(counts)}, out);
    };
  };
  const auto with_root = [](Kind kind) {
    return
        [kind](const PackedArray& x, Index root, Counts counts, Index axis, const AnyArray& out) {
          return run(x, {kind, {}, axis, root, std::move(counts)}, out);
        };
  };
  define("all_gather", among_all(Kind::kAllGather),
         "Every rank's row: (R, ...) gives (R, ...).\n\n"
         "With `counts`, each rank gives that much of its flattened row, and the result is flat.",
         counts);
  define("all_to_all", among_all(Kind::kAllToAll),
         "Row j of the result is block j of every rank: (R, ...) gives (R, ...).\n\n"
         "Blocks are cut from the flattened row by `counts`, or as numpy.array_split cuts.\n"
         "With uneven blocks the result is flat.",
         counts);
  define("gather", with_root(Kind::kGather), "What `root` gets of a gather. See all_gather.", root,
         counts);
  define("scatter", with_root(Kind::kScatter),
         "All blocks of the row of `root` together: (R, ...) gives (...).\n\n"
         "`counts` are the sizes of the blocks.",
         root, counts);
  define(
      "broadcast",
      [](const PackedArray& x, Index root, Index axis, const AnyArray& out) {
        return run(x, {Kind::kBroadcast, {}, axis, root}, out);
      },
      "The row of `root`: (R, ...) gives (...).", root);
}

}  // namespace

void bind_collectives(nb::module_& module) {
  bind_named_problems(module);
  bind_reductions(module);
  bind_moves(module);
}

}  // namespace vrank::python
