#include <fmt/format.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <vrank/error.hpp>
#include <vrank/packed/collective.hpp>

#include "bindings.hpp"
#include "call.hpp"

namespace vrank::python {
namespace {

using namespace nb::literals;
using Counts = std::optional<std::vector<Index>>;

struct Options {
  Kind kind;
  std::string_view op;
  Index axis = 0;
  Index root = 0;
  Counts counts;
};

/// Which slots count: a mask in the memory of the call, or lengths that are still on the host.
struct Valid {
  Mask mask;
  std::vector<Index> lengths;
};

void run_groups(packed::Engine& engine, const packed::Collective& collective, const Groups& groups,
                std::byte* out) {
  const Pattern& pattern = collective.pattern;
  const Index bytes = collective.bytes(pattern.units());
  if (bytes == 0) return;
  if (groups.count > 1 && collective.reduction && !pattern.units_are_ranks() && groups.is_dense()) {
    Rows all = groups.first;
    all.count *= groups.count;
    return packed::reduce_groups(engine, *collective.reduction,
                                 Mesh({groups.count, pattern.ranks}, 1), all, out);
  }
  for (Index group = 0; group < groups.count; ++group) {
    packed::run(engine, collective, groups[group], out + group * bytes);
  }
}

AnyArray run(Call& call, const Options& options, nb::handle out, const Valid& valid = {}) {
  const Array& x = call.first();
  const Index axis = x.rank_axis(options.axis);
  Groups groups = call.groups(x, axis);
  groups.first.mask = valid.mask;
  const Pattern pattern(options.kind, groups.first.count, groups.first.columns, options.root,
                        options.counts);
  const packed::Collective collective =
      reduces(options.kind)
          ? packed::Collective(pattern, packed::find_reduction(options.op, x.dtype))
          : packed::Collective(pattern, x.dtype);

  Shape shape = pattern.result_shape({x.extents.begin() + axis + 1, x.extents.end()});
  shape.insert(shape.begin(), x.extents.begin(), x.extents.begin() + axis);
  Output output(call, out, "out", collective.output, shape);
  const Index* lengths = valid.lengths.empty() ? nullptr : call.lease().lasting(valid.lengths);
  call.run(x.bytes(), [&](packed::Engine& engine) {
    std::optional<packed::Scratch> uploaded;
    if (lengths != nullptr && !engine.on_host()) {
      const Index bytes = pattern.ranks * Index{sizeof(Index)};
      engine.copy(uploaded.emplace(engine, bytes).get(), lengths, bytes);
      lengths = reinterpret_cast<const Index*>(uploaded->get());
    }
    if (lengths != nullptr) groups.first.mask.lengths = lengths;
    run_groups(engine, collective, groups, output.data());
  });
  return nb::borrow<AnyArray>(output.finish());
}

AnyArray run(nb::handle x, const Options& options, nb::handle out) {
  Call call(x, "x");
  return run(call, options, out);
}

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
  const auto require_one_a_rank = [&](const Shape& shape) {
    if (shape.size() == 1 && shape[0] == ranks) return;
    throw InputError(
        fmt::format("lengths has the shape {}, but there are {} ranks", to_string(shape), ranks));
  };
  Valid valid;
  if (Library::of(value) != nullptr) {
    const Array& array = call.take(value, "lengths");
    if (is_float(array.dtype) || array.dtype == DType::kBool) {
      throw InputError(fmt::format("lengths must be integers, not {}", name_of(array.dtype)));
    }
    require_one_a_rank(array.shape());
    if (array.library->immutable) return take_lengths(call, array.object.attr("tolist")());
    const auto* lengths = reinterpret_cast<const Index*>(call.dense(array, DType::kInt64).data);
    if (array.device != kHost) return {{.lengths = lengths}};  // to look at them would mean a wait
    valid.lengths.assign(lengths, lengths + ranks);
  } else if (!nb::try_cast(value, valid.lengths)) {
    throw nb::type_error("lengths must be a list or an array of integers");
  }
  require_one_a_rank({std::ssize(valid.lengths)});
  for (Index rank = 0; rank < ranks; ++rank) {
    const Index columns = x.elements() / ranks;
    if (valid.lengths[rank] < 0 || valid.lengths[rank] > columns) {
      throw InputError(fmt::format("the length of rank {} is {}, but a row has {} elements", rank,
                                   valid.lengths[rank], columns));
    }
  }
  return valid;
}

AnyArray masked_sum(const PackedArray& x, const Numbers& mask, const Numbers& lengths,
                    const AnyArray& out) {
  const Options options = {Kind::kReduceScatter, "sum"};
  if (mask.is_none() && lengths.is_none()) return run(helper("pad")(x), options, out);
  if (!mask.is_none() && !lengths.is_none()) throw InputError("give mask or lengths, not both");
  Call call(x, "x");
  return run(call, options, out,
             mask.is_none() ? take_lengths(call, lengths) : take_mask(call, mask));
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

void bind_reductions(nb::module_& module) {
  const auto define = [&](const char* name, auto function, const char* about, auto... more) {
    module.def(name, function, "x"_a, "op"_a = "sum", "axis"_a = 0, "out"_a = nb::none(), more...,
               about);
  };
  define(
      "all_reduce",
      [](const PackedArray& x, std::string_view op, Index axis, const AnyArray& out) {
        return run(x, {Kind::kAllReduce, op, axis}, out);
      },
      "`op` over the ranks, which lie along `axis`: (R, ...) gives (...).\n\n"
      "The ops are sum, prod, min, max, mean, and, or, xor, logsumexp and argmax. Each index of\n"
      "the axes before `axis` is a group of ranks of its own.");
  define(
      "reduce",
      [](const PackedArray& x, std::string_view op, Index axis, const AnyArray& out, Index root) {
        return run(x, {Kind::kReduce, op, axis, root}, out);
      },
      "What `root` gets of a reduction: (R, ...) gives (...). See all_reduce.", nb::kw_only(),
      "root"_a = 0);
  define(
      "reduce_scatter",
      [](const PackedArray& x, std::string_view op, Index axis, const AnyArray& out,
         Counts counts) {
        return run(x, {Kind::kReduceScatter, op, axis, 0, std::move(counts)}, out);
      },
      "All ranks' blocks of a reduction together: (R, ...) gives (...). See all_reduce.\n\n"
      "`counts` are the sizes of the blocks.",
      nb::kw_only(), "counts"_a = nb::none());
  define(
      "scan",
      [](const PackedArray& x, std::string_view op, Index axis, const AnyArray& out) {
        return run(x, {Kind::kScan, op, axis}, out);
      },
      "Row r of the result is `op` over ranks 0 to r: (R, ...) gives (R, ...). See all_reduce.");
}

void bind_moves(nb::module_& module) {
  const auto root = "root"_a = 0;
  const auto counts = "counts"_a = nb::none();
  const auto define = [&](const char* name, auto function, const char* about, auto... first) {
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
