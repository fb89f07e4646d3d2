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

  wait_for_previous_kernel();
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

/// A transposition of narrow blocks, which lie side by side along the outer axis where they are
/// read and along the inner where they are written. Both sides move aligned vectors; in shared
/// memory, each row keeps its misalignment.
template <class Word>
__global__ void __launch_bounds__(kThreads) copy_tiles(const TileCopy tile) {
  const BlockCopy& copy = tile.copy;
  const auto tiles_across =
      static_cast<unsigned>(ceil_div<Index>(copy.inner.count, tile.inner_side));
  const Index outer = Index{blockIdx.x / tiles_across} * tile.outer_side;
  const Index inner = Index{blockIdx.x % tiles_across} * tile.inner_side;
  const auto outers =
      static_cast<unsigned>(lesser<Index>(tile.outer_side, copy.outer.count - outer));
  const auto inners =
      static_cast<unsigned>(lesser<Index>(tile.inner_side, copy.inner.count - inner));
  const auto width = static_cast<unsigned>(copy.width);
  const std::byte* from = copy.from + outer * width + inner * copy.inner.from_step;
  std::byte* staged = shared_bytes() + skew_of(from);
  const Bounds bounds =
      bounds_of({copy.from, copy.inner.count, copy.outer.count, copy.width, copy.inner.from_step});

  uint4 loaded[kTileVectors];
  const auto for_each_vector = [&](auto visit) {
#pragma unroll
    for (unsigned k = 0; k < kTileVectors; ++k) {
      const unsigned j = (threadIdx.x + k * kThreads) / tile.row_vectors;
      const std::byte* row = from + j * copy.inner.from_step;
      const auto at = static_cast<int>((threadIdx.x + k * kThreads - j * tile.row_vectors.value()) *
                                           kVectorBytes -
                                       skew_of(row));
      visit(loaded[k], row + at, static_cast<int>(j * tile.pitch) + at,
            j < inners && at < static_cast<int>(outers * width));
    }
  };
  // Only a tile at one of the tensor's ends has vectors that reach outside it.
  const Bounds own = bounds_of({from, inners, outers, copy.width, copy.inner.from_step});
  if (bounds.hold(own.begin - kVectorBytes, own.end + kVectorBytes)) {
    for_each_vector([&](uint4& vector, const std::byte* source, int /*place*/, bool wanted) {
      vector = load_aligned(source, wanted);
    });
  } else {
    const auto inside = [&](const std::byte* source) {
      return bounds.hold(source, source + kVectorBytes);
    };
    for_each_vector([&](uint4& vector, const std::byte* source, int /*place*/, bool wanted) {
      vector = load_aligned(source, wanted && inside(source));
    });
    for_each_vector([&](uint4& vector, const std::byte* source, int /*place*/, bool wanted) {
      if (wanted && !inside(source)) vector = load_within(source, bounds);
    });
  }
  for_each_vector([&](const uint4& vector, const std::byte* /*source*/, int place, bool wanted) {
    if (wanted) *reinterpret_cast<uint4*>(staged + place) = vector;
  });
  __syncthreads();

  constexpr int kWords = kVectorBytes / sizeof(Word);
  const unsigned length = inners * width;
  std::byte* to = copy.to + outer * copy.outer.to_step + inner * width;
  const auto head_of = [](const std::byte* row) {
    return (kVectorBytes - skew_of(row)) % kVectorBytes;
  };
  const unsigned gap = tile.pitch - width;  // in shared memory, between the blocks of a column
  for (unsigned vector = threadIdx.x; vector < outers * tile.column_vectors.value();
       vector += kThreads) {
    const unsigned i = vector / tile.column_vectors;
    std::byte* row = to + i * copy.outer.to_step;
    const unsigned first = head_of(row) + vector % tile.column_vectors * kVectorBytes;
    if (first + kVectorBytes > length) continue;
    const unsigned j = first / tile.width;
    const std::byte* source = staged + i * width + first + j * gap;
    unsigned block_end = (j + 1) * width - first;
    Lanes<Word, kWords> words;
    each<kWords>([&](int k) {
      if (k > 0 && k * sizeof(Word) == block_end) {
        source += gap;
        block_end += width;
      }
      words.at[k] = reinterpret_cast<const Word*>(source)[k];
    });
    store_aligned(row + first, bit_cast<uint4>(words));
  }
  // What is left at both ends of each row, a word a thread.
  for (unsigned word = threadIdx.x; kWords > 1 && word < outers * 2 * kWords; word += kThreads) {
    const unsigned i = word / (2 * kWords);
    std::byte* row = to + i * copy.outer.to_step;
    const unsigned head = lesser(head_of(row), length);
    unsigned at = word % (2 * kWords) * sizeof(Word);
    if (at >= head) at += (length - head) / kVectorBytes * kVectorBytes;
    if (at < length)
      *reinterpret_cast<Word*>(row + at) =
          *reinterpret_cast<const Word*>(staged + i * width + at + at / tile.width * gap);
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
