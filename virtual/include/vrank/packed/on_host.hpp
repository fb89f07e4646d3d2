#pragma once

#include <span>
#include <vector>

#include <vrank/packed/engine.hpp>

namespace vrank::packed {

/// Bytes of an engine's memory, on the host: copied there unless they are there already.
class OnHost {
 public:
  OnHost(Engine& engine, const std::byte* data, Index bytes) : bytes_(data, bytes) {
    if (engine.on_host()) return;
    copy_.resize(bytes);
    engine.download(copy_.data(), data, bytes);
    bytes_ = copy_;
  }
  OnHost(const OnHost&) = delete;
  OnHost& operator=(const OnHost&) = delete;

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::vector<std::byte> copy_;
  std::span<const std::byte> bytes_;
};

}  // namespace vrank::packed
