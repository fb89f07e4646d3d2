#pragma once

#include <functional>

#include <vrank/tensor.hpp>

namespace vrank::packed {

/// Cuts 0 to `count` into a share for each of at most `threads`, and does them side by side. Throws
/// the failure of the earliest share, once all have ended.
/// `team` is all the threads that the caller's engine has, or 0 for OpenMP's default. The spare
/// ones idle along, as libgomp would end those that a smaller team leaves out.
void in_parallel(Index threads, Index count, const std::function<void(Range share)>& work,
                 int team = 0);

}  // namespace vrank::packed
