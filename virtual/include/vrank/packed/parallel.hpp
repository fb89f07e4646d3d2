#pragma once

#include <functional>

#include <vrank/tensor.hpp>

namespace vrank::packed {

/// Cuts 0 to `count` into a share for each of at most `threads`, and does them side by side. Throws
/// the failure of the earliest share, once all have ended.
void in_parallel(Index threads, Index count, const std::function<void(Range share)>& work);

}  // namespace vrank::packed
