// The caches of the CPU.
#pragma once

#include <cstddef>

#include <vrank/tensor.hpp>

namespace vrank {

inline constexpr Index kCacheLine = 64;

/// Asks for bytes that will be read soon. It never faults, so they need not exist.
[[gnu::always_inline]] inline void prefetch(const void* data, Index bytes) {
  for (Index at = 0; at < bytes; at += kCacheLine)
    __builtin_prefetch(static_cast<const std::byte*>(data) + at);
}

}  // namespace vrank
