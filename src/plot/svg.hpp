// Charts and their legend as markup.
#pragma once

#include <string>
#include <vector>

#include <vrank/plot/chart.hpp>

namespace vrank::plot {

std::string draw(const std::vector<Chart>& charts);

}  // namespace vrank::plot
