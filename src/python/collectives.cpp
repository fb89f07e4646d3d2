#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <numeric>

#include "arguments.hpp"
#include "bindings.hpp"
#include "scattered.hpp"

namespace vrank::python {
namespace {

using namespace nb::literals;

/// `all` has the rows of one group after those of another.
void reduce_each(packed::Engine& engine, const packed::Reduction& reduction, Index ranks,
                 const Rows& all, std::byte* out) {
  for_each_slice({0, all.count / ranks}, kMaxRanks / ranks, [&](Range some) {
    packed::reduce_groups(engine, reduction, Mesh({some.size(), ranks}, 1),
                          all.view({some.begin * ranks, some.end * ranks}, {0, all.columns}),
                          out + some.begin * all.columns * size_of(reduction.output));
  });
}

void run_groups(packed::Engine& engine, const packed::Collective& collective, const Groups& groups,
                std::byte* out) {
  const Pattern& pattern = collective.pattern;
  const Index bytes = collective.bytes(pattern.units());
  if (bytes == 0) return;
  if (groups.count > 1 && groups.is_dense()) {
    const Rows all = Rows::dense(groups.first.data, groups.count * pattern.ranks, pattern.columns,
                                 groups.first.element_size);
    if (collective.is_one_fold())
      return reduce_each(engine, *collective.reduction, pattern.ranks, all, out);
    // A few long scans are better split along their ranks.
    constexpr Index kRanksAGroup = 256;
    if (pattern.kind == Kind::kScan && pattern.ranks <= kRanksAGroup * groups.count) {
      return engine.scan(*collective.reduction, {.rows = all,
                                                 .chunk = pattern.ranks,
                                                 .apart = true,
                                                 .out = out,
                                                 .out_pitch = bytes / pattern.ranks});
    }
  }
  for (Index group = 0; group < groups.count; ++group) {
    packed::run(engine, collective, groups[group], out + group * bytes);
  }
}

/// Makes the collective over an array of that shape and a place for its result, and calls
/// `work(engine, collective, out)`.
template <class Work>
AnyArray produce(Call& call, const Options& options, std::span<const Index> extents, Index axis,
                 nb::handle out, Work work) {
  const DType dtype = call.first().dtype;
  const Shape row(extents.begin() + axis + 1, extents.end());
  packed::Collective collective =
      make_collective(options, extents[axis], element_count(row), dtype);
  collective.rounding = diagnosis::make_rounding(options.rounding, collective);
  Shape shape = collective.pattern.result_shape(row);
  shape.insert(shape.begin(), extents.begin(), extents.begin() + axis);
  Output output(call, out, "out", collective.output, shape);
  call.run(std::reduce(extents.begin(), extents.end(), size_of(dtype), std::multiplies()),
           [&](packed::Engine& engine) { work(engine, collective, output.data()); });
  return nb::borrow<AnyArray>(output.finish());
}

AnyArray run_packed(Call& call, const Options& options, Index axis, Groups groups, nb::handle out,
                    const Valid& valid = {}) {
  groups.first.mask = valid.mask;
  const Index* lengths = valid.lengths.empty() ? nullptr : call.lease().lasting(valid.lengths);
  return produce(call, options, call.first().extents, axis, out,
                 [&](packed::Engine& engine, const packed::Collective& collective, std::byte* to) {
                   std::optional<packed::Scratch> uploaded;
                   if (lengths != nullptr && !engine.on_host()) {
                     const Index bytes = collective.pattern.ranks * Index{sizeof(Index)};
                     engine.copy(uploaded.emplace(engine, bytes).get(), lengths, bytes);
                     lengths = reinterpret_cast<const Index*>(uploaded->get());
                   }
                   if (lengths != nullptr) groups.first.mask.lengths = lengths;
                   run_groups(engine, collective, groups, to);
                 });
}

/// One fold, of ranks that lie side by side: each column is a group of its own.
AnyArray run_transposed(Call& call, const Options& options, Index axis, nb::handle out) {
  const Array& x = call.first();
  return produce(call, options, x.extents, axis, out,
                 [&](packed::Engine& engine, const packed::Collective& collective, std::byte* to) {
                   reduce_each(engine, *collective.reduction, x.extents[axis],
                               Rows::dense(x.data, x.elements(), 1, size_of(x.dtype)), to);
                 });
}

/// On the host, with ranks along the first axis; or along the last, if the collective is one fold.
AnyArray run_strided(Call& call, const Options& options, Index axis, Strides strides,
                     nb::handle out) {
  const Array& x = call.first();
  return produce(call, options, x.extents, axis, out,
                 [&](packed::Engine& host, packed::Collective collective, std::byte* to) {
                   const Index ranks = x.extents[axis];
                   if (axis != 0)
                     collective.pattern = {Kind::kAllReduce, ranks, x.elements() / ranks};
                   std::vector<const std::byte*> rows(ranks);
                   for (Index rank = 0; rank < ranks; ++rank)
                     rows[rank] = x.data + rank * strides.pitch;
                   Scattered source(host, rows, strides.step, x.dtype);
                   packed::run(host, collective, source, collective.pattern.units(), to);
                 });
}

/// Nothing unless they are dense arrays on the host, all alike, and `out` lies apart from them.
std::optional<AnyArray> run_list(const nb::tuple& list, const Options& options, nb::handle out) {
  if (list.empty() || Library::of(list[0]) == nullptr || Array(list[0], "x").device != kHost)
    return std::nullopt;
  Call call(list[0], "x");
  const Array& first = call.first();
  std::optional<Array> target;
  if (Library::of(out) != nullptr) target.emplace(out, "out");
  std::vector<const std::byte*> rows;
  for (const nb::handle value : list) {
    if (!value.type().is(first.object.type())) return std::nullopt;
    // Only NumPy has all its arrays on the host.
    if (!first.library->has_buffers && Array(value, "x").device != kHost) return std::nullopt;
    const Array& row = call.take(value, "x");
    const bool alike = row.dtype == first.dtype && std::ranges::equal(row.extents, first.extents);
    if (!alike || !row.is_dense() || (target && target->overlaps(row))) return std::nullopt;
    rows.push_back(row.data);
  }
  Shape shape = first.shape();
  shape.insert(shape.begin(), std::ssize(rows));
  return produce(call, options, shape, 0, out,
                 [&](packed::Engine& host, const packed::Collective& collective, std::byte* to) {
                   Scattered source(host, rows, size_of(first.dtype), first.dtype);
                   packed::run(host, collective, source, collective.pattern.units(), to);
                 });
}

AnyArray run(nb::handle value, const Options& options, nb::handle out) {
  if (options.axis == 0 && (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value))) {
    // As a tuple, which no other thread can change.
    if (auto result = run_list(nb::tuple(value), options, out)) return *result;
  }
  Call call(value, "x");
  const Array& x = call.first();
  const Index axis = x.rank_axis(options.axis);
  const std::optional<Groups> in_place = x.groups(axis);
  const bool one_fold =
      reduces(options.kind) && options.kind != Kind::kScan && !options.rounding.given();
  if (const auto strides = (axis == 0 ? !in_place : one_fold) ? x.strides(axis) : std::nullopt) {
    const Index ranks = x.extents[axis];
    const bool adjacent =
        strides->pitch == size_of(x.dtype) && strides->step == ranks * strides->pitch;
    // On the host, short groups are too small for the kernels, and better seen as columns.
    constexpr Index kLongRun = 256;
    if (one_fold && adjacent && (x.device != kHost || ranks >= kLongRun))
      return run_transposed(call, options, axis, out);
    if (x.device == kHost) return run_strided(call, options, axis, *strides, out);
  }
  // Groups that are not dense take a launch each. For many small ones, a copy is quicker.
  const bool too_many = in_place && x.device != kHost && in_place->count > 8 &&
                        in_place->first.bytes() < Index{4} << 20 && !in_place->is_dense();
  return run_packed(call, options, axis,
                    in_place && !too_many ? *in_place : call.groups(call.dense(x, x.dtype), axis),
                    out);
}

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
