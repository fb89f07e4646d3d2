#include <vrank/predict/predict.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <vrank/error.hpp>
#include <vrank/latency/conventions.hpp>
#include <vrank/problems/problem.hpp>

#include "coverage.hpp"
#include "residuals.hpp"

namespace vrank::predict {
namespace {

constexpr double kNineInTen = 1.645;  // deviations to either side
constexpr double kGivenFigure = 0.3;  // the deviation of the logarithm of what the user states
constexpr double kUnseenAlgorithm = 0.2;

/// Stays finite, whatever nonsense was measured.
double factor(double logarithm) { return std::exp(std::clamp(logarithm, -50.0, 50.0)); }

using Given = std::map<Parameter, double>;

Given given_parameters(const Figures& figures, Layout layout) {
  const auto& table = parameter_table();
  Given given;
  const auto set = [&](std::string_view option, Parameter parameter, double value) {
    const ParameterInfo& info = table.at(parameter);
    if (value < info.least || value > info.most || std::isnan(value))
      throw InputError(
          fmt::format("{}: {} is not from {} to {}", option, value, info.least, info.most));
    given[parameter] = value;
  };
  if (figures.intra_latency_us) set("--intra-latency", kIntraLatency, *figures.intra_latency_us);
  if (figures.inter_latency_us) set("--inter-latency", kInterLatency, *figures.inter_latency_us);
  if (figures.intra_rate) {
    set("--intra-bandwidth", kIntraRate, *figures.intra_rate);
    given[kCrowding] = 0;
  }
  if (figures.inter_rate) {
    set("--inter-bandwidth", kAdapterRate, *figures.inter_rate);
    given[kAdapterScaling] = given[kLineRate] = 0;
  }
  for (const auto& [name, value] : figures.by_name) {
    const auto* const info = std::ranges::find(table, name, &ParameterInfo::name);
    if (info == table.end()) {
      std::vector<std::string_view> names(table.size());
      std::ranges::transform(table, names.begin(), &ParameterInfo::name);
      throw InputError(fmt::format("--set: '{}' is none of {}", name, fmt::join(names, ", ")));
    }
    set("--set " + name, static_cast<Parameter>(info - table.begin()), value);
  }
  // A link that the layout does not have changes nothing.
  if (layout.nodes == 1) {
    for (const Parameter unused : {kInterLatency, kAdapterRate, kAdapterScaling, kLineRate})
      given.erase(unused);
  }
  return given;
}

Kind kind_of(const std::string& problem) {
  if (const auto kind = problems::kind_named(problem)) return *kind;

  throw InputError(fmt::format(
      "the time of {} is local work, which no link explains. Its ranks exchange only a few numbers "
      "for each dimension: predict an all-reduce of that size",
      problems::own_spelling(problem)));
}

Basis basis_of(const Query& query, Kind kind) {
  if (!query.sources.empty()) {
    Basis basis = collect_samples(query, kind);
    fit(basis, kind);
    return basis;
  }
  if (query.route || query.dtype)
    throw InputError(fmt::format("{} picks measurements, so it needs --from",
                                 query.route ? "--route" : "--dtype"));
  if (query.systems.empty()) {
    const Library library = query.library.value_or(Library::kNccl);
    return {"the given figures", library, typical_parameters(library)};
  }
  if (query.systems.size() > 1) throw InputError("--system: without --from, name one preset");
  if (query.library == Library::kMpi) throw InputError("--backend: the presets are of nccl");
  return load_preset(query.systems.front(), kind);
}

bool measures_within_a_node(const Basis& basis) {
  return std::ranges::any_of(basis.samples, [](const Sample& sample) {
    return sample.layout.gpus > 1 && on_one_node(sample);
  });
}

/// Whether the layout has a link within a node that is neither given nor measured by itself.
bool lacks_intra_link(const Basis& basis, const Given& given, Layout layout) {
  return layout.gpus > 1 && !measures_within_a_node(basis) &&
         !(given.contains(kIntraLatency) && given.contains(kIntraRate));
}

/// A link is never made up.
void require_links(const Basis& basis, const Given& given, Layout layout) {
  // The network hides the links within a node, which will do only if it is there to hide them,
  // at the rate that was measured.
  const bool other_rate =
      given.contains(kAdapterRate) || given.contains(kAdapterScaling) || given.contains(kLineRate);
  const bool hidden = layout.nodes > 1 && !other_rate &&
                      std::ranges::any_of(basis.samples, [](const Sample& sample) {
                        return sample.layout.gpus > 1;
                      });
  const bool inter = !std::ranges::all_of(basis.samples, on_one_node);

  std::string text;
  if (lacks_intra_link(basis, given, layout) && !hidden) {
    text +=
        "nothing is measured within a node: give --intra-latency US (of one message) and "
        "--intra-bandwidth GB/S (of one GPU).\n";
  }
  if (layout.nodes > 1 && !inter &&
      !(given.contains(kInterLatency) && given.contains(kAdapterRate))) {
    text +=
        "nothing is measured on the network between nodes: give --inter-latency US (of one "
        "message) and --inter-bandwidth GB/S (of one node; Gbit/s over 8).\n";
  }
  if (text.empty()) return;
  text += "Or give such measurements with --from";
  if (!basis.measured)
    text += ", or with --system a preset that has such a link:" + describe_presets();
  throw InputError(text);
}

/// Everything that is the same for all sizes.
class Predictor {
 public:
  Predictor(const Query& query, Kind kind)
      : query_(query),
        kind_(kind),
        given_(given_parameters(query.figures, query.layout)),
        basis_(basis_of(query, kind)),
        parameters_(basis_.parameters),
        usual_(candidates(kind, query.layout, basis_.library)),
        ways_(candidates(kind, query.layout, basis_.library, query.algorithms)),
        coverage_(basis_, kind, query.layout),
        residuals_(basis_) {
    require_links(basis_, given_, query.layout);
    for (const auto& [parameter, value] : given_) parameters_.at(parameter) = value;
  }

  [[nodiscard]] Prediction predict() const {
    Prediction prediction = {basis_.origin, basis_.library, parameters_, coverage_.extent()};
    if (prediction.fitted)
      prediction.fitted->misfit = basis_.measured ? residuals_.misfit(kind_) : basis_.scatter;
    for (const Traffic& way : ways_) prediction.algorithms.push_back(way.algorithm);
    for (const Index bytes : query_.sizes) prediction.rows.push_back(row(bytes));
    prediction.notes = notes();
    return prediction;
  }

 private:
  [[nodiscard]] Row row(Index bytes) const {
    const auto size = static_cast<double>(bytes);
    Site site({kind_, query_.layout, size}, ways_, parameters_, basis_.library);
    const Cost nearest = cost_of(ways_, coverage_.nearest(size), parameters_);
    double variance =
        coverage_.variance(size, site.cost, nearest) + basis_.scatter * basis_.scatter;
    // Measurements have nothing to say on a figure that replaces theirs.
    for (const auto& [parameter, value] : given_) {
      const double prior = parameter_table().at(parameter).prior(basis_.library).deviation;
      if (prior > 0) variance += std::pow(kGivenFigure * site.doubts[parameter] / prior, 2);
      site.doubts[parameter] = 0;
    }
    const std::string& algorithm = ways_[site.cost.choice].algorithm;
    const bool usual = algorithm == usual_[cost_of(usual_, size, parameters_).choice].algorithm;
    if (!usual) variance += kUnseenAlgorithm * kUnseenAlgorithm;

    const Residuals::Estimate residual = residuals_.at(site);
    const double correction = factor(residual.mean);
    const double time = site.cost.time_us * correction;
    const double width = factor(kNineInTen * std::sqrt(variance + residual.variance));
    Row row = {.bytes = bytes,
               .time_us = time,
               .low_us = time / width,
               .high_us = time * width,
               .algbw = latency::algorithm_bandwidth(bytes, time),
               .algorithm = algorithm};
    row.busbw = row.algbw * latency::bus_factor(kind_, query_.layout.ranks());
    if (usual && given_.empty()) row.support = coverage_.support(bytes);
    for (const Traffic& way : ways_)
      row.algorithm_us.push_back(cost_of({&way, 1}, size, parameters_).time_us * correction);
    return row;
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    std::vector<std::string> notes = coverage_.notes(query_.sizes);
    if (query_.layout.ranks() == 1)
      notes.emplace_back("One rank uses no link: this is the launch alone.");
    if (basis_.samples.empty()) return notes;
    if (lacks_intra_link(basis_, given_, query_.layout))
      notes.emplace_back(
          "The link within a node is not measured: its figures only fit runs across nodes.");
    if (!given_.empty())
      notes.emplace_back("Extrapolates to the given figures, which replace fitted ones.");
    if (!query_.algorithms.empty())
      notes.emplace_back(
          "Extrapolates where the algorithm is not the one that the library would pick.");
    notes.insert(notes.end(), basis_.notes.begin(), basis_.notes.end());
    return notes;
  }

  const Query& query_;
  Kind kind_;
  Given given_;
  Basis basis_;
  Parameters parameters_;
  std::vector<Traffic> usual_;
  std::vector<Traffic> ways_;
  Coverage coverage_;
  Residuals residuals_;
};

}  // namespace

std::string_view name_of(Support support) {
  constexpr std::array<std::string_view, 3> kNames = {"measured", "interpolated", "extrapolated"};
  return kNames.at(static_cast<std::size_t>(support));
}

Prediction predict(const Query& query) {
  const Layout layout = query.layout;
  if (layout.nodes < 1 || layout.gpus < 1 || layout.gpus > kMaxRanks / layout.nodes) {
    throw InputError(fmt::format("{} nodes of {} GPUs are not from 1 to {} ranks", layout.nodes,
                                 layout.gpus, kMaxRanks));
  }
  Prediction prediction = Predictor(query, kind_of(query.problem)).predict();
  if (!parse_kind(query.problem)) {
    prediction.notes.push_back(fmt::format(
        "The size is that of the collective within {}; its local steps count only where the "
        "measurements include them.",
        query.problem));
  }
  return prediction;
}

}  // namespace vrank::predict
