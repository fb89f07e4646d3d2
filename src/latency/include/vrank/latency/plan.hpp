// Turns the sizes of a sweep into problems.
#pragma once

#include <vector>

#include <vrank/latency/sizes.hpp>
#include <vrank/problems/problem.hpp>

namespace vrank::latency {

struct Plan {
  std::vector<problems::Request> requests;  ///< by rising size; at least one
  Index too_small = 0;                      ///< sizes that leave a rank without an element
};

/// `summary` is that of `request`. Without a sweep, the plan is that one request. Sizes are rounded
/// down as nccl-tests rounds them. Throws an InputError if the request fixes the size already.
Plan plan_sweep(const problems::Request& request, const problems::Summary& summary,
                const Sweep& sweep);

/// Throws an InputError if the input and the result cannot fit in this host's memory. The backend
/// has `processes` in all, and `local_processes` here.
void check_memory(const problems::Summary& summary, const problems::BackendKind& kind,
                  int processes, int local_processes);

}  // namespace vrank::latency
