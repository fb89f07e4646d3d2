// The options that state a problem.
#pragma once

#include <vrank/problems/request.hpp>

#include "parser.hpp"

namespace vrank::cli {

/// Which problems a command takes.
enum class Scope : std::uint8_t { kAny, kAnyOrNone, kSums };

/// The problem, its files or generated input, and its own options. With `rank_counts`, --ranks
/// takes a list and leaves it there.
void declare_request(Parser& parser, problems::Request& request, Scope scope,
                     std::vector<std::string>* rank_counts = nullptr);

/// --distribution and --scale.
void declare_distribution(Parser& parser, problems::Request& request);

/// --order, --accumulate and --divide. `purpose` is what the order is for.
void declare_rounding(Parser& parser, diagnosis::RoundingRequest& request,
                      const std::string& purpose);

}  // namespace vrank::cli
