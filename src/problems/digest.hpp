#pragma once

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include <span>
#include <string>

namespace vrank::problems {

/// XXH3, 64 bits.
class Digest {
 public:
  Digest() { XXH3_64bits_reset(&state_); }

  void add(std::span<const std::byte> bytes) {
    XXH3_64bits_update(&state_, bytes.data(), bytes.size());
  }
  [[nodiscard]] std::string hex() const {
    return fmt::format("{:016x}", XXH3_64bits_digest(&state_));
  }

 private:
  XXH3_state_t state_ = {};
};

}  // namespace vrank::problems
