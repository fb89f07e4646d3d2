#include <vrank/diagnosis/check.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include <vrank/diagnosis/explain.hpp>
#include <vrank/diagnosis/judge.hpp>
#include <vrank/error.hpp>
#include <vrank/packed/parallel.hpp>

namespace vrank::diagnosis {
namespace {

using oracle::Finding;
using oracle::Verdict;
using packed::Rounding;

/// Serves what it has fetched last again, so that the kernels and the oracle read a tile only once.
class LastTile final : public Source {
 public:
  explicit LastTile(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  Rows fetch(Range ranks, Range columns) override {
    const auto within = [](Range part, Range whole) {
      return whole.begin <= part.begin && part.end <= whole.end;
    };
    if (!within(ranks, ranks_) || !within(columns, columns_)) {
      rows_ = source_->fetch(ranks, columns);
      ranks_ = ranks;
      columns_ = columns;
    }
    return rows_.view(ranks.shifted(-ranks_.begin), columns.shifted(-columns_.begin));
  }
  [[nodiscard]] Index tile_elements() const override { return source_->tile_elements(); }

 private:
  std::unique_ptr<Source> source_;
  Rows rows_;
  Range ranks_;
  Range columns_;
};

/// What one thread needs to judge slices of the result.
class Worker {
 public:
  explicit Worker(const Dump& dump) : dump_(dump) {}

  [[nodiscard]] Source& input() { return input_; }

  Finding judge_slice(const Standard& standard, Range units) {
    const Pattern& pattern = standard.collective.pattern;
    const Range elements = pattern.elements(units);
    const Index size = size_of(standard.collective.output);
    const Index count = std::ssize(dump_.copies);
    const auto judge_copy = [&](Index copy, Range some, Index accused = -1) {
      const Range holders = count > 1 ? Range{copy, copy + 1} : Range{0, pattern.ranks};
      const std::byte* got =
          copies_[copy].data() + standard.collective.bytes({units.begin, some.begin});
      return judge(standard, {*engine_, input_, input_}, some, holders, got, accused);
    };
    copies_.resize(count);
    for (Index copy = 0; copy < count; ++copy) {
      copies_[copy].resize(elements.size() * size);
      dump_.copies[copy](elements, copies_[copy].data());
    }
    const auto describe = [&](Index copy, Index byte) {
      const Index index = elements.begin + byte / size;
      const Index unit = pattern.unit_of(index);
      return judge_copy(copy, {unit, unit + 1}, index).first;
    };
    return judge_copies(
        copies_, size, [&](Index copy) { return judge_copy(copy, units); }, describe);
  }

 private:
  const Dump& dump_;
  std::unique_ptr<packed::Engine> engine_ = packed::make_cpu_engine({.threads = 1});
  LastTile input_{dump_.input(*engine_)};
  std::vector<std::vector<std::byte>> copies_;
};

/// As many units as keep a slice in a core's cache. A scan's units each depend on all before them,
/// so it takes more at a time.
Index slice_units(const packed::Collective& collective) {
  const Pattern& pattern = collective.pattern;
  const Index size = size_of(collective.input);
  if (!pattern.units_are_ranks())
    return std::max<Index>(2048, (Index{512} << 10) / (pattern.ranks * size));
  return ceil_div(Index{32} << 20, std::max<Index>(1, pattern.columns * size));
}

Finding judge_all(const Standard& standard, const Dump& dump) {
  const Range units = standard.collective.pattern.units();
  const Index step = slice_units(standard.collective);
  const Index slices = ceil_div(units.size(), step);
  Finding finding;
  std::mutex mutex;
  packed::in_parallel(slices / 2, slices, [&](Range own) {
    Worker worker(dump);
    Finding found;
    for (Index slice = own.begin; slice < own.end; ++slice)
      found.merge(worker.judge_slice(standard, units.slice(slice * step, step)));
    const std::scoped_lock lock(mutex);
    finding.merge(found);
  });
  finding.settle();
  return finding;
}

std::vector<Rounding> candidates_for(const packed::Collective& collective,
                                     const CheckOptions& options) {
  const RoundingRequest& request = options.rounding;
  if (request.given()) {
    const auto given = make_rounding(request, collective);
    if (given && given->confirmed) return {*given};
  }
  if (!takes_order(collective) || options.scale != 1) return {};
  const auto list = []<class T>(const std::optional<T>& choice) {
    return choice ? std::vector{*choice} : std::vector<T>();
  };
  return roundings_of(collective, list(request.order),
                      list(request.accumulate ? request.accumulate : options.wire),
                      list(request.divide));
}

/// Drops the orders that fail on a few elements from each end and the middle. Returns whether those
/// have the defined bits.
bool sift(Standard standard, const Dump& dump, std::vector<Rounding>& candidates) {
  const Pattern& pattern = standard.collective.pattern;
  const Index sample = std::clamp<Index>((Index{1} << 20) / pattern.ranks, 1, 64);
  const Dump first_copy = {dump.input, {dump.copies[0]}};
  Worker worker(first_copy);
  bool identical = true;
  for (const Index at :
       {Index{0}, pattern.columns / 2, std::max<Index>(0, pattern.columns - sample)}) {
    std::erase_if(candidates, [&](const Rounding& candidate) {
      standard.collective.rounding = std::make_shared<Rounding>(candidate);
      const Finding finding = worker.judge_slice(standard, pattern.units().slice(at, sample));
      identical = identical && finding.verdict == Verdict::kIdentical;
      return finding.replayed < finding.compared;
    });
  }
  return identical;
}

Standard standard_for(const packed::Collective& collective, const CheckOptions& options) {
  Standard standard = {.collective = collective, .wire = options.wire, .scale = options.scale};
  const std::string_view op = collective.op();
  if ((options.wire || options.scale != 1) &&
      (!is_float(collective.input) || (op != "sum" && op != "mean")))
    throw InputError("wire and scale are for a sum or a mean of floats");
  if (options.wire && !is_float(*options.wire))
    throw InputError(fmt::format("wire takes a float dtype, not {}", name_of(*options.wire)));
  if (options.scale == 0 || !std::isfinite(options.scale))
    throw InputError(fmt::format("the scale cannot be {}", options.scale));
  if (options.scale != 1 && options.rounding.given())
    throw InputError("a result with a scale is held to the bound alone, so it takes no order");
  // An order's narrow steps widen the bound; wide ones are only a guess, and do not tighten it.
  const auto steps = options.rounding.accumulate;
  if (!standard.wire && steps && size_of(*steps) <= size_of(collective.input))
    standard.wire = steps;
  return standard;
}

}  // namespace

std::optional<std::string> Checked::replayed_order() const {
  return order && finding.verdict == Verdict::kReplayed ? std::optional(order->name) : std::nullopt;
}

std::string Checked::message() const { return explain(finding, order ? &*order : nullptr); }

Checked check(const packed::Collective& collective, const Dump& dump, const CheckOptions& options) {
  Standard standard = standard_for(collective, options);
  std::vector<Rounding> candidates = candidates_for(collective, options);
  Checked checked;
  standard.confirmed = candidates.size() == 1 && candidates[0].confirmed && options.rounding.order;
  if (standard.confirmed && !standard.wire) standard.wire = candidates[0].accumulate;

  // Each order that is left costs a pass over everything, and the first is nearly always the one.
  bool replays = standard.confirmed || (!candidates.empty() && !sift(standard, dump, candidates));
  auto next = candidates.begin();
  do {
    if (std::exchange(replays, true) && next != candidates.end()) {
      checked.order = *next++;
      standard.collective.rounding = std::make_shared<Rounding>(*checked.order);
    }
    checked.finding = judge_all(standard, dump);
  } while (checked.finding.verdict == Verdict::kRounding && next != candidates.end());

  const Pattern& pattern = collective.pattern;
  const Index copy =
      dump.copies.size() > 1 && checked.finding.fails() ? checked.finding.first.rank : 0;
  Worker worker(dump);
  oracle::examine(standard.claim(pattern.units(), {0, pattern.ranks}), worker.input(),
                  dump.copies.at(copy), checked.finding);
  return checked;
}

Checked check(const packed::Collective& collective, const Rows& input,
              std::span<const std::byte* const> copies, const CheckOptions& options) {
  if (copies.empty() || (copies.size() > 1 && !collective.pattern.replicated()))
    throw InputError(fmt::format("this collective has one result, not {}", copies.size()));
  Dump dump = {[&](packed::Engine& /*host*/) { return std::make_unique<Resident>(input); }};
  for (const std::byte* copy : copies) {
    dump.copies.emplace_back(
        [copy, size = size_of(collective.output)](Range elements, std::byte* out) {
          std::copy_n(copy + elements.begin * size, elements.size() * size, out);
        });
  }
  return check(collective, dump, options);
}

}  // namespace vrank::diagnosis
