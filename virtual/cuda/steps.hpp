// The steps of the CUDA engine: each fits a launch to the shape of its input.
#pragma once

#include <cstddef>
#include <unordered_map>

#include <vrank/packed/cuda_support.hpp>
#include <vrank/packed/engine.hpp>

#include "kernels.hpp"

namespace vrank::packed::cuda {

/// What any GPU gives a block without being asked, less the kernels' own few variables.
inline constexpr Index kSharedBytes = Index{45} << 10;

struct Launch {
  const void* kernel = nullptr;
  Index blocks = 1;
  Index threads_x = kThreads;
  Index threads_y = 1;
  Index shared_bytes = 0;
  /// Start while the previous kernel ends. The kernel must call `wait_for_previous_kernel` before
  /// it reads or writes global memory.
  bool early = false;
  Index threads_z = 1;
};

struct Context {
  Engine& engine;
  cudaStream_t stream = nullptr;
  Index processors = 0;

  unsigned* arrived = nullptr;  ///< a counter that is zero between launches
  mutable std::unordered_map<const void*, bool> can_wait = {};  ///< by kernel, once it is known

  template <class... Arguments>
  void launch(const Launch& shape, Arguments... arguments) const {
    void* pointers[] = {&arguments...};
    launch_with(shape, pointers);
  }
  void launch_with(const Launch& shape, void** arguments) const;
};

void fold(const Context& context, const Reduction& reduction, const Fold& step);
void scan(const Context& context, const Reduction& reduction, const Scan& step);
void copy_blocks(const Context& context, const BlockCopy& step);
void weigh(const Context& context, const Weigh& step);
/// `tables` are the order's leaves and then its runs, on the GPU.
void replay(const Context& context, const Replay& step, const std::byte* tables);
void tally(const Context& context, const Tally& step);

inline Index address_bits(const void* address) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(address));
}

}  // namespace vrank::packed::cuda
