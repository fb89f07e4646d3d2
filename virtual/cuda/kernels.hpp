// The kernels that do not depend on an op, as cudaLaunchKernel takes them.
#pragma once

#include <vrank/packed/cuda_launch.hpp>

namespace vrank::packed::cuda {

inline constexpr int kWarps = kThreads / kWarp;

/// Takes a Generate. Draws are spread over the threads of any grid.
const void* generate_kernel(DType dtype, bool shaped);

/// Takes a BlockCopy of any width and alignment, and into how many pieces each block is cut.
const void* copy_runs_kernel();
inline constexpr int kCopyVectors = 4;  ///< a thread

struct TileCopy {
  BlockCopy copy;
  int outer_side = 0;  ///< blocks along the edges of a tile
  int inner_side = 0;
  Divisor row_vectors{};     ///< that cover a row of the tile, however it is aligned
  unsigned pitch = 0;        ///< bytes between those rows in shared memory
  Divisor column_vectors{};  ///< the most that fit whole in a column, which is a row of the output
  Divisor width{copy.width};
};
/// Takes a TileCopy whose addresses are all multiples of `word_bytes`; a tile a block of threads.
const void* copy_tiles_kernel(Index word_bytes);
inline constexpr int kTileVectors = 6;  ///< a thread

/// Importance sampling. Each of `blocks` leaves a state in `partials`, and those are then merged.
struct WeighPass {
  Weigh weigh;
  bool aligned = false;  ///< four elements can be loaded at once

  unsigned blocks = 0;
  void* partials = nullptr;
  unsigned* arrived = nullptr;  ///< zero between launches; if given, the last block to end merges
  // For `weigh_any_kernel`.
  void* sweeps = nullptr;
  void* running = nullptr;  ///< a weighted sum of samples for each block
};

/// Teams of threads keep samples in registers; the model is in shared memory.
struct TeamKernel {
  const void* kernel;
  Index dimensions;  ///< that it has room for, which may be too few
  Index count;       ///< of teams in a block
  Index samples;     ///< that a team takes at once
};
/// For `small` inputs, threads hold less: that means a shorter wait, but more work in all.
TeamKernel weigh_in_registers_kernel(DType dtype, Index dimensions, bool small);

/// For any number of dimensions and components, and any number of warps a block. Needs
/// `lay_out_sweeps_kernel` first, with a block for each Gaussian of each sweep.
const void* weigh_any_kernel(DType dtype);
const void* lay_out_sweeps_kernel(DType dtype);
inline constexpr int kSamplesATile = 8;
inline constexpr int kGaussiansASweep = 4;

const void* merge_blocks_kernel(DType dtype);
inline constexpr int kEntriesAWarp = 3;

}  // namespace vrank::packed::cuda
