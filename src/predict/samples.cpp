// Picks the rows of one system that say something about its links.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include <vrank/error.hpp>
#include <vrank/latency/conventions.hpp>
#include <vrank/latency/statistics.hpp>
#include <vrank/problems/problem.hpp>

#include "basis.hpp"
#include "traffic.hpp"

namespace vrank::predict {
namespace {

using latency::median;
using report::Record;
using Rows = std::vector<const Record*>;
using Names = std::set<std::string>;

/// The work grows with the cube of this.
constexpr std::size_t kMostSamples = 400;

Names values_of(const Rows& rows, std::string Record::* column) {
  Names values;
  for (const Record* row : rows) {
    if (!(row->*column).empty()) values.insert(row->*column);
  }
  return values;
}

Rows rows_of_systems(const Query& query) {
  Rows rows;
  for (const Source& source : query.sources) {
    Rows own;
    for (const Record& record : source.records) own.push_back(&record);
    const Names systems = values_of(own, &Record::system);
    if (query.systems.empty() && systems.size() > 1) {
      throw InputError(
          fmt::format("{} holds several systems. Name one with --system, or several that are one "
                      "cluster:\n  {}",
                      source.file, fmt::join(systems, "\n  ")));
    }
    rows.insert(rows.end(), own.begin(), own.end());
  }
  if (query.systems.empty()) return rows;
  const Names known = values_of(rows, &Record::system);
  for (const std::string& system : query.systems) {
    if (known.contains(system)) continue;
    throw InputError(fmt::format("--system: '{}' is not among the measured systems:\n  {}", system,
                                 fmt::join(known, "\n  ")));
  }
  std::erase_if(
      rows, [&](const Record* row) { return std::ranges::count(query.systems, row->system) == 0; });
  return rows;
}

/// A table without the column is taken to be of NCCL.
std::string backend_of(const Record& row) { return row.backend.empty() ? "nccl" : row.backend; }
std::string route_of(const Record& row) { return row.route.empty() ? "library" : row.route; }

std::optional<Layout> layout_of(const Record& row) {
  const bool sane =
      row.nodes > 0 && row.gpus_per_node > 0 && row.gpus_per_node <= kMaxRanks / row.nodes;
  if (!sane || (row.ranks > 0 && row.ranks != row.nodes * row.gpus_per_node)) return std::nullopt;
  return Layout{row.nodes, row.gpus_per_node};
}

class Selection {
 public:
  explicit Selection(const Query& query) : query_(query), rows_(rows_of_systems(query)) {
    drop_useless();
    choose_backend();
    if (rows_.empty()) {
      throw InputError(fmt::format("--from: there is no measurement to fit to{}{}",
                                   notes.empty() ? "" : "\n  ", fmt::join(notes, "\n  ")));
    }
    if (const Names gpus = values_of(rows_, &Record::gpu);
        gpus.size() > 1 && query.systems.empty()) {
      throw InputError(fmt::format(
          "--from: the measurements are of different GPUs ({}). Name the systems to use with "
          "--system:\n  {}",
          fmt::join(gpus, "; "), fmt::join(values_of(rows_, &Record::system), "\n  ")));
    }
    if (query.dtype && std::ranges::none_of(rows_, [&](auto* row) { return has_dtype(*row); }))
      notes.push_back(
          fmt::format("No row is of {}, so those of other dtypes stand in.", *query.dtype));
  }

  [[nodiscard]] const Rows& rows() const { return rows_; }

  /// Of the rows at one point, only those with the highest count.
  [[nodiscard]] int likeness(const Record& row) const {
    return 4 * (row.collective == query_.problem) + 2 * has_dtype(row) + (row.op == "sum");
  }

  Library library = Library::kNccl;
  std::vector<std::string> notes;

 private:
  [[nodiscard]] bool has_dtype(const Record& row) const {
    return query_.dtype && latency::own_name(row.dtype) == latency::own_name(*query_.dtype);
  }

  template <class Predicate>
  void drop(std::string_view why, Predicate useless) {
    const auto count = std::erase_if(rows_, [&](const Record* row) { return useless(*row); });
    if (count > 0) notes.push_back(fmt::format("Left out {} of the rows: {}.", count, why));
  }

  void drop_useless() {
    drop("virtual ranks have no links",
         [](const Record& row) { return backend_of(row) != "nccl" && backend_of(row) != "mpi"; });
    drop("ranks shared a GPU or a core",
         [](const Record& row) { return row.shared_gpu || row.oversubscribed; });
    drop("the result was wrong", [](const Record& row) { return row.wrong.value_or(0) > 0; });
    drop("the collective is not stated (see --collective)",
         [](const Record& row) { return row.collective.empty(); });
    drop("they time something other than a plain collective", [&](const Record& row) {
      return row.collective != query_.problem && !parse_kind(row.collective);
    });
    drop("the layout is uneven or not stated (see --measured-ranks and --measured-nodes)",
         [](const Record& row) { return !layout_of(row); });
    drop("no data moved between ranks",
         [](const Record& row) { return row.bytes <= 0 || layout_of(row)->ranks() == 1; });
    drop("the time is not between a nanosecond and a day", [](const Record& row) {
      return !std::isgreater(row.time_us, 1e-3) || row.time_us > 8.64e10;
    });
  }

  void choose_backend() {
    Names backends;
    for (const Record* row : rows_) backends.insert(backend_of(*row));
    if (!query_.library && backends.size() > 1)
      throw InputError("--from: the measurements are of MPI and of NCCL. Choose with --backend");
    library = query_.library.value_or(backends.contains("mpi") ? Library::kMpi : Library::kNccl);
    drop(fmt::format("the backend is not {}", name_of(library)),
         [&](const Record& row) { return backend_of(row) != name_of(library); });

    const bool has_library_route =
        std::ranges::any_of(rows_, [](const Record* row) { return route_of(*row) == "library"; });
    const std::string route = query_.route.value_or(has_library_route ? "library" : "ordered");
    drop(fmt::format("the route is not {} (see --route)", route),
         [&](const Record& row) { return route_of(row) != route; });

    Names roundings;
    for (const Record* row : rows_) roundings.insert(row->rounding());
    if (roundings.size() > 1) {
      drop("they differ from others in their order, precision or division",
           [](const Record& row) { return !row.rounding().empty(); });
    }
  }

  const Query& query_;
  Rows rows_;
};

/// One sample for all rows whose sizes fall together, with `steps` sizes to a doubling.
void merge_rows(Basis& basis, const Selection& selection, int steps) {
  std::map<std::tuple<Kind, Layout, long>, Rows> points;
  for (const Record* row : selection.rows()) {
    const long size = std::lround(steps * std::log2(row->bytes));
    points[{*problems::kind_named(row->collective), *layout_of(*row), size}].push_back(row);
  }
  basis.samples.clear();
  std::vector<double> scatters;
  for (auto& [point, rows] : points) {
    int best = 0;
    for (const Record* row : rows) best = std::max(best, selection.likeness(*row));
    std::vector<double> sizes;
    std::vector<double> times;
    for (const Record* row : rows) {
      if (selection.likeness(*row) < best) continue;
      sizes.push_back(row->bytes);
      times.push_back(row->time_us);
    }
    const Sample sample = {{std::get<Kind>(point), std::get<Layout>(point), median(sizes)},
                           median(times)};
    basis.samples.push_back(sample);
    if (times.size() == 1) continue;
    for (const double time : times) scatters.push_back(std::abs(std::log(time / sample.time_us)));
  }
  constexpr double kDeviationsToMedian = 1.48;
  constexpr double kUsualScatter = 0.015;
  basis.scatter = scatters.empty() ? kUsualScatter : kDeviationsToMedian * median(scatters);
}

/// The stated rate of a node's network, unless a measurement shows that it is too low.
double line_rate(const Basis& basis, const Rows& rows) {
  double rate = 0;
  for (const Record* row : rows) rate = std::max(rate, row->inter_gbps_per_node.value_or(0) / 8);
  for (const Sample& sample : basis.samples) {
    const std::vector<Traffic> ways = candidates(sample.kind, sample.layout, basis.library);
    const auto load = [](const Traffic& traffic) { return traffic.inter.load; };
    const double least = load(std::ranges::min(ways, {}, load));
    if (least * sample.bytes / sample.time_us / 1e3 > rate) return 0;
  }
  return rate;
}

}  // namespace

Basis collect_samples(const Query& query, Kind kind) {
  const Selection selection(query);
  Basis basis = {.library = selection.library,
                 .parameters = typical_parameters(selection.library),
                 .measured = true,
                 .notes = selection.notes};
  for (int steps = 8; steps >= 1; steps /= 2) {
    merge_rows(basis, selection, steps);
    if (basis.samples.size() <= kMostSamples) break;
  }
  if (basis.samples.size() > kMostSamples) {
    basis.notes.push_back(fmt::format("Used the {} of {} points that are most like the question.",
                                      kMostSamples, basis.samples.size()));
    std::ranges::stable_sort(basis.samples, {}, [&](const Sample& sample) {
      return std::pair(sample.kind != kind, distance(sample.layout, query.layout));
    });
    basis.samples.resize(kMostSamples);
  }
  basis.parameters[kLineRate] = line_rate(basis, selection.rows());
  const Names systems = values_of(selection.rows(), &Record::system);
  basis.origin = fmt::format("{} measured points{}{}", basis.samples.size(),
                             systems.empty() ? "" : " of ", fmt::join(systems, ", "));
  return basis;
}

}  // namespace vrank::predict
