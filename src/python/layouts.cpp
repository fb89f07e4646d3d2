#include "layouts.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "scattered.hpp"

namespace vrank::python {
namespace {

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

/// One fold, of ranks that lie side by side: each column is a group of its own.
AnyArray run_transposed(Call& call, const Options& options, Index axis, nb::handle out) {
  const Array& x = call.first();
  return produce(call, options, x.extents, axis, out,
                 [&](packed::Engine& engine, const packed::Collective& collective, std::byte* to) {
                   reduce_each(engine, *collective.reduction, x.extents[axis],
                               Rows::dense(x.data, x.elements(), 1, size_of(x.dtype)), to);
                 });
}

/// One fold, of columns with small gaps between them. Memory delivers the gaps anyway, so they are
/// folded too, and their results dropped.
AnyArray run_with_gaps(Call& call, const Options& options, Strides strides, nb::handle out) {
  const Array& x = call.first();
  const auto work = [&](packed::Engine& engine, const packed::Collective& collective,
                        std::byte* to) {
    constexpr Index kScratchBytes = Index{8} << 20;
    const Index ranks = collective.pattern.ranks;
    const Index size = size_of(x.dtype);
    const Index apart = strides.step / size;
    const Index width = size_of(collective.output);
    for_each_slice(collective.pattern.units(), kScratchBytes / (apart * width), [&](Range part) {
      const Rows rows = {x.data + part.begin * strides.step, ranks, (part.size() - 1) * apart + 1,
                         size, strides.pitch};
      const packed::Scratch all(engine, rows.columns * width);
      engine.fold(*collective.reduction,
                  {.rows = rows, .span = ranks, .ranks = ranks, .out = all.get()});
      engine.copy_blocks({.from = all.get(),
                          .to = to + part.begin * width,
                          .width = width,
                          .inner = {part.size(), apart * width, width}});
    });
  };
  return produce(call, options, x.extents, 0, out, work);
}

/// With few ranks, the dropped results would cost more than a copy of the input.
bool has_small_gaps(Strides strides, Index size, Index ranks) {
  const Index apart = strides.step / size;
  return (strides.step | strides.pitch) % size == 0 && apart > 1 && apart <= 4 &&
         ranks >= 2 * apart && std::abs(strides.pitch) > strides.step;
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

}  // namespace

AnyArray run_packed(Call& call, const Options& options, Index axis, Groups groups, nb::handle out,
                    const Valid& valid) {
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
    if (one_fold && axis == 0 && has_small_gaps(*strides, size_of(x.dtype), ranks))
      return run_with_gaps(call, options, *strides, out);
    if (x.device == kHost) return run_strided(call, options, axis, *strides, out);
  }
  // Groups that are not dense take a launch each. For many small ones, a copy is quicker.
  const bool too_many = in_place && x.device != kHost && in_place->count > 8 &&
                        in_place->first.bytes() < Index{4} << 20 && !in_place->is_dense();
  return run_packed(call, options, axis,
                    in_place && !too_many ? *in_place : call.groups(call.dense(x, x.dtype), axis),
                    out);
}

}  // namespace vrank::python
