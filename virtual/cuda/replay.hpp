// The kernels that follow an order.
#pragma once

#include <vrank/packed/rounding.hpp>

namespace vrank::packed::cuda {

inline constexpr int kReplayThreads = 128;

struct ReplayPass {
  Rows rows;
  bool aligned = false;  ///< every row starts on a vector boundary
  Index first_column = 0;
  const Leaf* leaves = nullptr;
  const Order::Run* runs = nullptr;  ///< from that of the first column to that of the last
  Index run_count = 0;
  Divide divide = Divide::kNever;
  bool product = false;
  std::byte* out = nullptr;
};

/// Takes a ReplayPass, and has its stack in shared memory. A thread takes one column, or with
/// `vectors` 16 bytes of them; each run but the first needs one thread more.
const void* replay_kernel(DType dtype, DType accumulate, bool vectors);

/// Takes a Tally; a thread a column.
const void* tally_kernel(DType dtype);

}  // namespace vrank::packed::cuda
