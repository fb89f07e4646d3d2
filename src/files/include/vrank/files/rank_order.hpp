#pragma once

#include <string>
#include <vector>

namespace vrank::files {

/// Puts files of one rank each in rank order. Where a number in the names tells the rank, as in
/// rank0.npy, rank10.npy and rank2.npy, it decides, and a gap or a repeat is an InputError that
/// names it. Other lists keep the order in which they were given. docs/files.md has the rules.
std::vector<std::string> in_rank_order(std::vector<std::string> specs);

/// The same, once each PATTERN:NAME stands for its files: a shell does not expand those.
std::vector<std::string> rank_files(const std::vector<std::string>& specs);

}  // namespace vrank::files
