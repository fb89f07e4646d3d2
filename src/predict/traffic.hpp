// What an algorithm asks of the links, whatever their speed.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <vrank/pattern.hpp>
#include <vrank/predict/cluster.hpp>

namespace vrank::predict {

struct Traffic {
  struct Share {
    double hops = 0;    ///< messages that wait for one another
    double queued = 0;  ///< further ones, which are under way at the same time
    double load = 0;    ///< what the busiest link carries one way, in sizes of the collective
  };

  std::string algorithm;
  Layout layout;
  Share intra;            ///< the link is a GPU's
  Share inter;            ///< the link is a node's
  double copied = 0;      ///< within a GPU, in sizes of the collective
  bool pipelined = true;  ///< both kinds of link work at once; else one after the other
  bool tree = false;
  bool one_way = false;  ///< a rank may start the next call before the last one has this one
};

/// One for each of `algorithms`, or if that is empty, for each that the library has. Throws an
/// InputError for a name that is no algorithm for this collective.
std::vector<Traffic> candidates(Kind kind, Layout layout, Library library,
                                std::span<const std::string> algorithms = {});

}  // namespace vrank::predict
