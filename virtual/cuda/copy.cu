#include <vrank/packed/cuda_memory.cuh>

#include "kernels.hpp"

namespace vrank::packed::cuda {
namespace {

/// Stores are aligned vectors; loads are shifted to match. Threads run along a block in x, and
/// across blocks in y.
__global__ void __launch_bounds__(kThreads) copy_runs(const BlockCopy copy, unsigned pieces) {
  const Index block = Index{blockIdx.x / pieces} * blockDim.y + threadIdx.y;
  const Index i = copy.outer.count == 1 ? 0 : block / copy.inner.count;
  const Index j = block - i * copy.inner.count;
  if (i >= copy.outer.count || j >= copy.inner.count) return;
  const std::byte* from = copy.from + i * copy.outer.from_step + j * copy.inner.from_step;
  std::byte* to = copy.to + i * copy.outer.to_step + j * copy.inner.to_step;

  // The body leaves out the bytes whose vectors would reach outside the block, on either side.
  Index head = (kVectorBytes - skew_of(to)) % kVectorBytes;
  const unsigned skew = skew_of(from + head) % kHalfVector;
  head = lesser<Index>(skew > head ? head + kVectorBytes : head, copy.width);
  const Index overhang = (kHalfVector - skew) % kHalfVector;
  const Index vectors = greater<Index>(0, copy.width - head - overhang) / kVectorBytes;
  const unsigned piece = blockIdx.x % pieces;

  Straddle<1> loaded[kCopyVectors];
  const Index first = Index{piece} * kCopyVectors * blockDim.x + threadIdx.x;
#pragma unroll
  for (int k = 0; k < kCopyVectors; ++k) {
    const Index vector = first + Index{k} * blockDim.x;
    loaded[k].load(from + head + vector * kVectorBytes, vector < vectors);
  }
  if (piece == 0) {
    const Index body = vectors * kVectorBytes;
    for (Index at = threadIdx.x; at < copy.width - body; at += blockDim.x) {
      const Index offset = at < head ? at : at + body;
      to[offset] = from[offset];
    }
  }
#pragma unroll
  for (int k = 0; k < kCopyVectors; ++k) {
    const Index vector = first + Index{k} * blockDim.x;
    if (vector < vectors) reinterpret_cast<uint4*>(to + head)[vector] = loaded[k].shifted();
  }
}

/// A transposition of narrow blocks: reads run along the outer axis and writes along the inner.
template <class Word>
__global__ void __launch_bounds__(kThreads) copy_tiles(const TileCopy tile) {
  const BlockCopy& copy = tile.copy;
  const auto tiles_across =
      static_cast<unsigned>(ceil_div<Index>(copy.inner.count, tile.inner_side));
  const Index outer = Index{blockIdx.x / tiles_across} * tile.outer_side;
  const Index inner = Index{blockIdx.x % tiles_across} * tile.inner_side;
  const int outers = static_cast<int>(lesser<Index>(tile.outer_side, copy.outer.count - outer));
  const int inners = static_cast<int>(lesser<Index>(tile.inner_side, copy.inner.count - inner));
  const std::byte* from = copy.from + outer * copy.outer.from_step + inner * copy.inner.from_step;
  std::byte* to = copy.to + outer * copy.outer.to_step + inner * copy.inner.to_step;
  auto* staged = reinterpret_cast<Word*>(shared_bytes());

  for (int at = static_cast<int>(threadIdx.x); at < outers * tile.words; at += kWarp) {
    const std::byte* column =
        from + at / tile.words * copy.outer.from_step + at % tile.words * sizeof(Word);
#pragma unroll 8
    for (int j = static_cast<int>(threadIdx.y); j < inners; j += kWarps) {
      staged[j * tile.pitch + at] =
          *reinterpret_cast<const Word*>(column + j * copy.inner.from_step);
    }
  }
  __syncthreads();
  // With fewer rows to write than warps, the spare warps move along the rows.
  const int down = lesser(kWarps, 1 << (31 - __clz(outers)));
  const int along = kThreads / down;
  const int thread = thread_in_block();
  for (int at = thread % along; at < inners * tile.words; at += along) {
    const int j = at / tile.words;
    const int word = at % tile.words;
    std::byte* column = to + j * copy.inner.to_step + word * sizeof(Word);
#pragma unroll 8
    for (int i = thread / along; i < outers; i += down) {
      *reinterpret_cast<Word*>(column + i * copy.outer.to_step) =
          staged[j * tile.pitch + i * tile.words + word];
    }
  }
}

}  // namespace

const void* copy_runs_kernel() { return address_of(copy_runs); }

const void* copy_tiles_kernel(Index word_bytes) {
  switch (word_bytes) {
    case 1: return address_of(copy_tiles<std::uint8_t>);
    case 2: return address_of(copy_tiles<std::uint16_t>);
    case 4: return address_of(copy_tiles<std::uint32_t>);
    case 8: return address_of(copy_tiles<std::uint64_t>);
    default: return address_of(copy_tiles<uint4>);
  }
}

}  // namespace vrank::packed::cuda
