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

/// The columns of a source from one on.
class Shifted final : public Source {
 public:
  Shifted(Source& source, Index first) : source_(source), first_(first) {}
  Rows fetch(Range ranks, Range columns) override {
    return source_.fetch(ranks, columns.shifted(first_));
  }
  [[nodiscard]] Index tile_elements() const override { return source_.tile_elements(); }

 private:
  Source& source_;
  Index first_;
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

  /// Some columns of a scan are a scan themselves.
  Finding judge_scan(Standard standard, Range ranks, Range columns) {
    const Pattern whole =
        std::exchange(standard.collective.pattern,
                      {Kind::kScan, standard.collective.pattern.ranks, columns.size()});
    copies_.resize(1);
    copies_[0].resize(standard.collective.bytes(ranks));
    for_each_slice(ranks, columns.size() == whole.columns ? ranks.size() : 1, [&](Range some) {
      const Range elements = {some.begin * whole.columns + columns.begin,
                              (some.end - 1) * whole.columns + columns.end};
      dump_.copies[0](elements, &copies_[0][standard.collective.bytes({ranks.begin, some.begin})]);
    });
    Shifted input(input_, columns.begin);
    Finding finding =
        judge(standard, {*engine_, input, input}, ranks, {0, whole.ranks}, copies_[0].data());
    Index& index = finding.first.index;
    if (finding.fails())
      index = index / columns.size() * whole.columns + columns.begin + index % columns.size();
    return finding;
  }

 private:
  const Dump& dump_;
  std::unique_ptr<packed::Engine> engine_ = packed::make_cpu_engine({.threads = 1});
  LastTile input_{dump_.input(*engine_)};
  std::vector<std::vector<std::byte>> copies_;
};

Finding judge_all(const Standard& standard, const Dump& dump) {
  const Pattern& pattern = standard.collective.pattern;
  const Index size = size_of(standard.collective.input);
  const bool scans = pattern.kind == Kind::kScan;
  // Slices stay in a core's cache. But a row of a scan or an all-to-all draws on many others, so
  // those take many rows at a time.
  const Index cached =
      std::max<Index>(dump.in_memory ? 256 : 2048, (Index{512} << 10) / (pattern.ranks * size));
  const Index width =
      std::max<Index>(1, scans ? std::min(cached, pattern.columns) : pattern.columns);
  const Index step = pattern.units_are_ranks()
                         ? ceil_div(Index{gathers(pattern.kind) ? 1 : 64} << 19, width * size)
                         : cached;
  const Index across = ceil_div(pattern.columns, width);
  const Index slices = ceil_div(pattern.units().size(), step) * across;
  Finding finding;
  std::mutex mutex;
  packed::in_parallel(pattern.ranks * pattern.columns * size >> 20, slices, [&](Range own) {
    Worker worker(dump);
    Finding found;
    for (Index slice = own.begin; slice < own.end; ++slice) {
      const Range units = pattern.units().slice(slice / across * step, step);
      const Range columns = Range{0, pattern.columns}.slice(slice % across * width, width);
      found.merge(scans ? worker.judge_scan(standard, units, columns)
                        : worker.judge_slice(standard, units));
    }
    const std::scoped_lock lock(mutex);
    finding.merge(found);
  });
  finding.settle();
  return finding;
}

/// A few elements from each end of a row and from its middle, on which most orders fail at once.
class Sample {
 public:
  Sample(const Pattern& pattern, const Dump& dump) : first_copy_{dump.input, {dump.copies[0]}} {
    const Index size = std::clamp<Index>((Index{1} << 20) / pattern.ranks, 1, 64);
    for (const Index at : {Index{0}, pattern.columns / 2, pattern.columns - size}) {
      const Range part =
          pattern.units().slice(std::max(at, parts_.empty() ? 0 : parts_.back().end), size);
      if (!part.empty()) parts_.push_back(part);
    }
  }

  /// Whether they have the bits of the standard's order, or without one the defined bits.
  bool follows(const Standard& standard) {
    return std::ranges::all_of(parts_, [&](Range part) {
      const Finding finding = worker_.judge_slice(standard, part);
      return standard.collective.rounding ? finding.replayed == finding.compared
                                          : finding.verdict == Verdict::kIdentical;
    });
  }

 private:
  Dump first_copy_;
  Worker worker_{first_copy_};
  std::vector<Range> parts_;
};

/// Each order that fits the sample costs a pass over everything, but the first is nearly always
/// the one. They are made one by one, which takes long for many ranks.
Checked try_orders(Standard standard, const Dump& dump, const CheckOptions& options) {
  const packed::Collective defined = standard.collective;
  const RoundingRequest& request = options.rounding;
  const auto list = []<class T>(const std::optional<T>& choice) {
    return choice ? std::vector{*choice} : std::vector<T>();
  };
  Sample sample(defined.pattern, dump);
  std::optional<Checked> checked;
  const auto settled = [&] { return checked && checked->finding.verdict != Verdict::kRounding; };
  if (sample.follows(standard)) checked = {judge_all(standard, dump)};
  for (const std::string& order :
       request.order ? list(request.order) : usual_orders(defined.pattern.ranks)) {
    if (settled()) break;
    for (const Rounding& way : roundings_of(
             defined, {order}, list(request.accumulate ? request.accumulate : options.wire),
             list(request.divide))) {
      standard.collective.rounding = std::make_shared<Rounding>(way);
      if (!settled() && sample.follows(standard)) checked = {judge_all(standard, dump), way};
    }
  }
  standard.collective.rounding = nullptr;
  return checked ? *checked : Checked{judge_all(standard, dump)};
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

Dump resident(const Rows& rows, std::vector<oracle::ResultReader> copies) {
  return {[rows](packed::Engine& /*host*/) { return std::make_unique<Resident>(rows); },
          std::move(copies), true};
}

/// Trying orders goes over the input several times, and a piece of a short row costs as much to
/// read as all of it.
bool is_best_read_once(const packed::Collective& collective) {
  constexpr Index kShortRowBytes = Index{16} << 10;
  constexpr Index kMostBytes = Index{64} << 20;
  const Index row_bytes = collective.pattern.columns * size_of(collective.input);
  return takes_order(collective) && row_bytes <= kShortRowBytes &&
         collective.pattern.ranks * row_bytes <= kMostBytes;
}

}  // namespace

std::optional<std::string> Checked::replayed_order() const {
  return order && finding.verdict == Verdict::kReplayed ? std::optional(order->name) : std::nullopt;
}

std::string Checked::message() const { return explain(finding, order ? &*order : nullptr); }

Checked check(const packed::Collective& collective, const Dump& dump, const CheckOptions& options) {
  const Pattern& pattern = collective.pattern;
  if (!dump.in_memory && is_best_read_once(collective)) {
    Worker reader(dump);
    const Rows rows = reader.input().fetch({0, pattern.ranks}, {0, pattern.columns});
    return check(collective, resident(rows, dump.copies), options);
  }
  Standard standard = standard_for(collective, options);
  const auto given = make_rounding(options.rounding, collective);
  Checked checked;
  if (given && given->confirmed) {
    standard.confirmed = true;
    standard.collective.rounding = given;
    standard.wire = standard.wire.value_or(given->accumulate);
    checked = {judge_all(standard, dump), *given};
  } else if (takes_order(collective) && options.scale == 1) {
    checked = try_orders(standard, dump, options);
  } else {
    checked = {judge_all(standard, dump)};
  }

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
  Dump dump = resident(input, {});
  for (const std::byte* copy : copies) {
    dump.copies.emplace_back(
        [copy, size = size_of(collective.output)](Range elements, std::byte* out) {
          std::copy_n(copy + elements.begin * size, elements.size() * size, out);
        });
  }
  return check(collective, dump, options);
}

}  // namespace vrank::diagnosis
