// The kernels that do not depend on an op, as cudaLaunchKernel takes them.
#pragma once

#include <vrank/packed/cuda_launch.hpp>

namespace vrank::packed::cuda {

inline constexpr int kWarp = 32;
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
  unsigned row_vectors = 0;  ///< that cover a row of the tile, however it is aligned
  unsigned pitch = 0;        ///< bytes between those rows in shared memory
};
/// Takes a TileCopy whose addresses are all multiples of `word_bytes`; a tile a block of threads.
const void* copy_tiles_kernel(Index word_bytes);
inline constexpr int kTileVectors = 6;  ///< a thread

/// One launch of importance sampling. Each block leaves a state; the last to end merges them.
struct WeighPass {
  Weigh weigh;
  bool aligned = false;  ///< four elements can be loaded at once
  void* partials = nullptr;
  unsigned* arrived = nullptr;  ///< zero between launches
  // Where the model does not fit shared memory.
  void* log_scales = nullptr;
  void* running = nullptr;  ///< a state for each block
};

/// `team` threads, a power of two, each keep `elements` (4 or 16) of a sample in registers. The
/// model is in shared memory.
const void* weigh_in_registers_kernel(DType dtype, int elements, Index team);
/// For any number of dimensions and components. Needs `log_scales_kernel` first, a warp a Gaussian.
const void* weigh_any_kernel(DType dtype);
const void* log_scales_kernel(DType dtype);
inline constexpr int kSamplesAWarp = 4;

}  // namespace vrank::packed::cuda
