#include <cstdint>

#include <vrank/packed/cuda_support.hpp>

#include "bits.hpp"

namespace vrank::real::nccl {
namespace {

constexpr std::uint64_t kLowBits = 0x0101010101010101;

__global__ void spread_kernel(const std::byte* from, Index count, std::byte* to) {
  const Index at = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at >= count) return;
  // Byte i keeps bit i of its copy; the addition carries that bit to the top of the byte.
  const std::uint64_t picked = static_cast<std::uint64_t>(from[at]) * kLowBits & 0x8040201008040201;
  reinterpret_cast<std::uint64_t*>(to)[at] = (picked + 0x7f * kLowBits) >> 7 & kLowBits;
}

__global__ void collect_kernel(const std::byte* from, Index count, std::byte* to) {
  const Index at = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at >= count) return;
  const std::uint64_t bits = reinterpret_cast<const std::uint64_t*>(from)[at] & kLowBits;
  to[at] = static_cast<std::byte>(bits * 0x0102040810204080 >> 56);
}

void launch(void (*kernel)(const std::byte*, Index, std::byte*), const std::byte* from, Index count,
            std::byte* to, cudaStream_t stream) {
  constexpr Index kThreads = 256;
  if (count == 0) return;
  kernel<<<static_cast<unsigned>(ceil_div(count, kThreads)), kThreads, 0, stream>>>(from, count,
                                                                                    to);
  packed::cuda::check(cudaGetLastError(), "encoding bits");
}

}  // namespace

void spread_bits(const std::byte* bytes, Index count, std::byte* spread, cudaStream_t stream) {
  launch(spread_kernel, bytes, count, spread, stream);
}

void collect_bits(const std::byte* spread, Index count, std::byte* bytes, cudaStream_t stream) {
  launch(collect_kernel, spread, count, bytes, stream);
}

}  // namespace vrank::real::nccl
