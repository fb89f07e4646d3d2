// The latency of a collective on a cluster that is not at hand.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/predict/cluster.hpp>
#include <vrank/report/records.hpp>

namespace vrank::predict {

struct Source {
  std::string file;
  std::vector<report::Record> records;
};

/// What the user states. It replaces what was fitted.
struct Figures {
  std::optional<double> intra_latency_us;
  std::optional<double> intra_rate;  ///< of one GPU, in 10^9 bytes a second
  std::optional<double> inter_latency_us;
  std::optional<double> inter_rate;       ///< of one node
  std::map<std::string, double> by_name;  ///< any of `parameter_table`
};

struct Query {
  std::string problem;
  Layout layout;
  std::vector<Index> sizes;  ///< as nccl-tests counts them

  std::vector<Source> sources;
  std::vector<std::string> systems;  ///< of the sources; without sources, one preset
  std::optional<Library> library;
  std::optional<std::string> route;
  std::optional<std::string> dtype;  ///< preferred, where a point was measured with several
  Figures figures;
  std::vector<std::string> algorithms;  ///< to choose from, instead of the library's
};

/// How near a prediction is to measurements.
enum class Support : std::uint8_t { kMeasured, kInterpolated, kExtrapolated };

std::string_view name_of(Support support);

struct Row {
  Index bytes = 0;
  double time_us = 0;
  double low_us = 0;  ///< the range is meant to hold nine in ten measurements
  double high_us = 0;
  double algbw = 0;
  double busbw = 0;
  std::string algorithm;
  Support support = Support::kExtrapolated;
  std::vector<double> algorithm_us;  ///< for each of `Prediction::algorithms`
};

/// The points of one collective that the parameters were fitted to.
struct Extent {
  std::vector<Layout> layouts;
  Index least_bytes = 0;
  Index most_bytes = 0;
  double misfit = 0;  ///< the root mean square of log(measured / modelled)
};

struct Prediction {
  std::string origin;  ///< of the parameters
  Library library = Library::kNccl;
  Parameters parameters{};
  std::optional<Extent> fitted;  ///< none if this collective was not measured
  std::vector<std::string> algorithms;
  std::vector<Row> rows;
  std::vector<std::string> notes;  ///< what is extrapolated from what, and what was left out
};

/// Throws an InputError, also if a link that the layout needs is neither measured nor given.
Prediction predict(const Query& query);

/// A line for each preset, with its name and what it is.
std::string describe_presets();

/// In each of its nodes. Throws an InputError that lists the presets.
Index gpus_of_preset(const std::string& name);

}  // namespace vrank::predict
