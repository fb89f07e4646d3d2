// NCCL has no bitwise ops. With one byte for each bit, OR is a maximum, AND a minimum, and XOR the
// lowest bit of a sum.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include <vrank/portable.hpp>

namespace vrank::real::nccl {

/// `spread` is aligned to 8 bytes, and 8 times as long as `bytes`.
void spread_bits(const std::byte* bytes, Index count, std::byte* spread, cudaStream_t stream);
void collect_bits(const std::byte* spread, Index count, std::byte* bytes, cudaStream_t stream);

}  // namespace vrank::real::nccl
