// The options that state a problem.
#pragma once

#include <vrank/problems/request.hpp>

#include "parser.hpp"

namespace vrank::cli {

/// The problem, its files or generated input, and its own options.
void declare_request(Parser& parser, problems::Request& request, bool problem_required);

}  // namespace vrank::cli
