#include <fmt/format.h>

#include <cstdio>

#include <vrank/latency/sizes.hpp>
#include <vrank/predict/predict.hpp>
#include <vrank/text.hpp>

#include "view.hpp"

namespace vrank::cli {
namespace {

using predict::Layout;
using predict::Prediction;

/// Three digits or more, and no exponent.
std::string figure(double value) {
  return fmt::format("{:.{}f}", value, value < 10 ? 2 : value < 100 ? 1 : 0);
}

std::string text_of(const predict::Query& query, const Prediction& prediction) {
  const Layout layout = query.layout;
  const predict::Links links = links_of(prediction.parameters, layout);
  std::string text = fmt::format("{} on {} (nodes x GPUs) with {}, from {}\n", query.problem,
                                 layout.name(), name_of(prediction.library), prediction.origin);
  if (layout.gpus > 1) {
    text += fmt::format("within a node: {} us a message, {} GB/s a GPU\n",
                        figure(links.intra_latency_us), figure(links.intra_rate));
  }
  if (layout.nodes > 1) {
    text += fmt::format("between nodes: {} us a message, {} GB/s a node\n",
                        figure(links.inter_latency_us), figure(links.inter_rate));
  }
  const bool compares = !query.algorithms.empty() && prediction.algorithms.size() > 1;
  std::vector<std::vector<std::string>> rows = {
      {"size", "time us", "low us", "high us", "algbw", "busbw", "algorithm", "basis"}};
  if (compares)
    rows[0].insert(rows[0].end(), prediction.algorithms.begin(), prediction.algorithms.end());
  for (const predict::Row& row : prediction.rows) {
    rows.push_back({latency::size_text(row.bytes), figure(row.time_us), figure(row.low_us),
                    figure(row.high_us), figure(row.algbw), figure(row.busbw), row.algorithm,
                    std::string(name_of(row.support))});
    if (!compares) continue;
    for (const double time : row.algorithm_us) rows.back().push_back(figure(time));
  }
  text += '\n' + table(rows, "rrrrrrll" + std::string(prediction.algorithms.size(), 'r'));
  text += "\nLow to high is meant to hold nine in ten measurements.\n";
  for (const std::string& note : prediction.notes) text += note + '\n';
  return text;
}

Json json_of(const predict::Row& row, const std::vector<std::string>& algorithms) {
  Json record = {{"bytes", row.bytes},
                 {"time_us", row.time_us},
                 {"low_us", row.low_us},
                 {"high_us", row.high_us},
                 {"algorithm", row.algorithm},
                 {"algbw", row.algbw},
                 {"busbw", row.busbw},
                 {"basis", name_of(row.support)},
                 {"extrapolated", row.support == predict::Support::kExtrapolated}};
  for (std::size_t i = 0; i < algorithms.size(); ++i)
    record["algorithms_us"][algorithms[i]] = row.algorithm_us[i];
  return record;
}

Json json_of(const predict::Query& query, const Prediction& prediction) {
  const Layout layout = query.layout;
  Json document = {{"problem", query.problem},  {"backend", name_of(prediction.library)},
                   {"nodes", layout.nodes},     {"gpus_per_node", layout.gpus},
                   {"ranks", layout.ranks()},   {"from", prediction.origin},
                   {"notes", prediction.notes}, {"links", Json::object()},
                   {"fitted", nullptr}};
  const predict::Links links = links_of(prediction.parameters, layout);
  if (layout.gpus > 1)
    document["links"]["intra"] = {{"latency_us", links.intra_latency_us},
                                  {"bandwidth", links.intra_rate}};
  if (layout.nodes > 1)
    document["links"]["inter"] = {{"latency_us", links.inter_latency_us},
                                  {"bandwidth", links.inter_rate}};
  if (const auto& fitted = prediction.fitted) {
    document["fitted"] = {{"least_bytes", fitted->least_bytes},
                          {"most_bytes", fitted->most_bytes},
                          {"misfit", fitted->misfit}};
    for (const Layout measured : fitted->layouts)
      document["fitted"]["layouts"].push_back({measured.nodes, measured.gpus});
  }
  for (std::size_t i = 0; i < prediction.parameters.size(); ++i)
    document["parameters"][predict::parameter_table().at(i).name] = prediction.parameters.at(i);
  for (const predict::Row& row : prediction.rows)
    document["rows"].push_back(json_of(row, prediction.algorithms));
  return document;
}

class PredictCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.positional(
        "problem", "The collective, such as all-reduce or all-gather", true,
        [this](const std::string& name) { query_.problem = problems::own_spelling(name); });
    parser.number("--nodes", nodes_, "Of the cluster in question");
    parser.number("--gpus-per-node", gpus_, "Its ranks on each node [a preset's]");
    sweep_.declare(parser);
    parser.list("--algorithm", "A,B",
                "Compare these, or all, and pick the fastest [those that the library has]",
                [this](const std::string& name) { query_.algorithms.push_back(name); });
    parser.text("--backend", "NAME", "nccl or mpi [that of the measurements, else nccl]",
                [this](const std::string& name) {
                  if (name != "nccl" && name != "mpi")
                    throw InputError(fmt::format("--backend: '{}' is not nccl or mpi", name));
                  query_.library = name == "mpi" ? predict::Library::kMpi : predict::Library::kNccl;
                });
    parser.flag("--json", json_, "Print one JSON document");
    declare_measurements(parser);
    declare_figures(parser);
    parser.footer("Presets:" + predict::describe_presets());
  }

  int execute(const Invocation& /*invocation*/) override {
    if (!gpus_ && files_.empty() && !query_.systems.empty())
      gpus_ = predict::gpus_of_preset(query_.systems[0]);
    if (!nodes_ || !gpus_)
      throw InputError(nodes_ ? "predict needs --gpus-per-node" : "predict needs --nodes");
    query_.layout = {*nodes_, *gpus_};
    query_.sizes = sweep_.sizes();
    for (const std::string& file : files_) {
      report::Reading reading = report::read_records(file, unstated_);
      for (const report::Note& note : reading.notes)
        fmt::print(stderr, "vrank: {}\n", note.message(file));
      query_.sources.push_back({file, std::move(reading.records)});
    }
    const Prediction prediction = predict::predict(query_);
    json_ ? print(json_of(query_, prediction)) : print(text_of(query_, prediction));
    return kFine;
  }

 private:
  void declare_measurements(Parser& parser) {
    parser.group("Measurements");
    parser.texts("--from", "FILE", files_,
                 "Tables, bench results, nccl-tests or OSU logs of one cluster");
    parser.list("--system", "NAME", "With --from, the systems of a table to use; without, a preset",
                [this](const std::string& name) { query_.systems.push_back(name); });
    parser.text("-d,--dtype", "DTYPE", query_.dtype, "Prefer the rows of this dtype");
    parser.text("--route", "NAME", query_.route, "Of bench results: library or ordered [library]");
    parser.text(
        "--collective", "NAME", "Of a log that does not say",
        [this](const std::string& name) { unstated_.collective = report::parse_collective(name); });
    parser.number("--measured-ranks", unstated_.ranks, 1, kMaxRanks, "Of a log that does not say");
    parser.number("--measured-nodes", unstated_.nodes, 1, kMaxRanks, "Of a log that does not say");
  }

  void declare_figures(Parser& parser) {
    predict::Figures& figures = query_.figures;
    parser.group("Figures, which replace fitted ones");
    parser.real("--intra-latency", "US", figures.intra_latency_us, "Of a message within a node");
    parser.real("--intra-bandwidth", "GB/S", figures.intra_rate,
                "Of one GPU within its node, one way");
    parser.real("--inter-latency", "US", figures.inter_latency_us, "Of a message between nodes");
    parser.real("--inter-bandwidth", "GB/S", figures.inter_rate,
                "Of all adapters of one node, one way; 400 Gbit/s is 50");
    parser.list("--set", "NAME=X,...", "Any of the parameters that --json shows",
                [&figures](std::string_view setting) {
                  const std::string_view name = setting.substr(0, setting.find('='));
                  const auto value =
                      parse_real(setting.substr(lesser(name.size() + 1, setting.size())));
                  if (!value)
                    throw InputError(fmt::format("--set: '{}' is not like launch_us=5", setting));
                  figures.by_name[std::string(name)] = *value;
                });
  }

  predict::Query query_;
  std::optional<Index> nodes_;
  std::optional<Index> gpus_;
  latency::Sweep sweep_;
  std::vector<std::string> files_;
  report::ReadOptions unstated_ = {.ranks_option = "--measured-ranks"};
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_predict_command() { return std::make_unique<PredictCommand>(); }

}  // namespace vrank::cli
