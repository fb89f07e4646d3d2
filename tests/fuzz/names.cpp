// Files, one name a line, are put in rank order without loss, and then stay in it.
#include <algorithm>
#include <sstream>

#include <vrank/files/rank_order.hpp>

#include "target.hpp"

namespace vrank::fuzzing {

void fuzz(std::string_view input) {
  std::vector<std::string> names;
  std::istringstream lines((std::string(input)));
  for (std::string name; std::getline(lines, name);) names.push_back(name);
  const std::vector<std::string> ordered = files::in_rank_order(names);
  require(std::ranges::is_permutation(names, ordered), "each file is kept");
  require(files::in_rank_order(ordered) == ordered, "the order is settled");
}

}  // namespace vrank::fuzzing
