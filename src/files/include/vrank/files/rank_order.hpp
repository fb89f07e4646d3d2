#pragma once

#include <string>
#include <vector>

namespace vrank::files {

/// Puts files of one rank each in rank order. Where the names differ in one number alone, as
/// rank0.npy, rank10.npy and rank2.npy do, that number decides, and a gap or a repeat is an
/// InputError that names it. Other lists keep the order in which they were given.
std::vector<std::string> in_rank_order(std::vector<std::string> specs);

}  // namespace vrank::files
