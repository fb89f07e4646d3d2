#include <cstdint>

#include <vrank/packed/cuda_support.hpp>

#include "gpu.hpp"

namespace vrank::latency::gpu {
namespace {

using packed::cuda::check;

__device__ std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void hold_kernel(std::uint64_t duration) {
  const std::uint64_t start = nanoseconds();
  while (nanoseconds() - start < duration) {
  }
}

}  // namespace

void hold(void* stream, double microseconds) {
  hold_kernel<<<1, 1, 0, static_cast<cudaStream_t>(stream)>>>(
      static_cast<std::uint64_t>(1e3 * microseconds));
  check(cudaGetLastError(), "timing");
}

}  // namespace vrank::latency::gpu
