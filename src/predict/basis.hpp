// What a prediction stands on.
#pragma once

#include <string>
#include <vector>

#include <vrank/pattern.hpp>
#include <vrank/predict/predict.hpp>

namespace vrank::predict {

struct Point {
  Kind kind = Kind::kAllReduce;
  Layout layout;
  double bytes = 0;
};

struct Sample : Point {
  double time_us = 0;
};

inline bool on_one_node(const Sample& sample) { return sample.layout.nodes == 1; }

struct Basis {
  std::string origin;
  Library library = Library::kNccl;
  Parameters parameters{};
  std::vector<Sample> samples;
  bool measured = false;  ///< else the samples only mark what a preset was fitted to
  double scatter = 0;     ///< of the logarithm of a time that is measured again
  std::vector<std::string> notes;
};

/// From the query's sources, with typical parameters. Throws an InputError if they are of several
/// systems, or if no row is of use.
Basis collect_samples(const Query& query, Kind kind);

/// Moves the parameters to where they explain the samples, above all those of `kind`.
void fit(Basis& basis, Kind kind);

/// Throws an InputError that lists the presets.
Basis load_preset(const std::string& name, Kind kind);

/// The doublings between two layouts, and one more between a single node and a network.
double distance(Layout a, Layout b);

}  // namespace vrank::predict
