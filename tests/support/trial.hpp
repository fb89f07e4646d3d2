// Seeded random collectives with awkward shapes, layouts and values.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <vector>

#include <vrank/oracle/finding.hpp>
#include <vrank/packed/collective.hpp>

namespace vrank::testing {

using Bytes = std::vector<std::byte>;

template <class T>
Bytes bytes_of(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

template <class T>
std::vector<T> values_of(const Bytes& bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(values.data()));
  return values;
}

class Random {
 public:
  explicit Random(std::uint64_t seed) : bits_(seed) {}

  std::uint64_t bits() { return bits_(); }
  Index below(Index end) { return static_cast<Index>(bits() % end); }
  bool one_in(Index count) { return below(count) == 0; }
  /// From 1 to `most`; each order of magnitude is as likely, and so is a power of two.
  Index size(Index most);

  template <class Choices>
  auto pick(const Choices& choices) {
    return choices[below(std::ssize(choices))];
  }

 private:
  std::mt19937_64 bits_;
};

/// A copy of host bytes in an engine's memory, which ends exactly where they do.
class OnEngineMemory {
 public:
  OnEngineMemory(packed::Engine& engine, const Bytes& bytes);
  [[nodiscard]] std::byte* get() const { return buffer_.get(); }
  [[nodiscard]] Bytes download() const;

 private:
  packed::Engine& engine_;
  Index size_;
  packed::Buffer buffer_;
};

/// Serves small tiles, as a streamed input does, and fails the test if asked for other ranks.
class Tiled final : public Source {
 public:
  Tiled(const Rows& rows, Index tile, Range allowed)
      : rows_(rows), tile_(tile), allowed_(allowed) {}
  Rows fetch(Range ranks, Range columns) override;
  [[nodiscard]] Index tile_elements() const override { return tile_; }

 private:
  Rows rows_;
  Index tile_;
  Range allowed_;
};

enum class Masking : std::uint8_t { kNone, kMask, kLengths };

/// A collective and its input on the host. Whatever lies between rows or under the mask is NaN.
class Trial {
 public:
  Trial(packed::Collective what, Random& random, Masking masking = Masking::kNone);

  /// The input, in copies of its arrays.
  struct Placed {
    OnEngineMemory data;
    OnEngineMemory mask;
    Rows rows;
  };
  [[nodiscard]] Placed place(packed::Engine& engine) const;
  [[nodiscard]] Rows on_host() const { return rows_in(data_.data(), mask_.data()); }

  /// Runs `work` on poisoned memory for `units`, and checks that it wrote nowhere else.
  Bytes capture(packed::Engine& engine, Range units,
                const std::function<void(std::byte*)>& work) const;
  [[nodiscard]] Bytes run(packed::Engine& engine) const;

  [[nodiscard]] oracle::Finding judge(Range units, const Bytes& got, const Bytes& defined) const;
  [[nodiscard]] bool has_defined_bits() const;
  [[nodiscard]] std::string name() const;

  packed::Collective collective;

 private:
  [[nodiscard]] Rows rows_in(const std::byte* data, const std::byte* mask) const;

  Masking masking_;
  Index offset_;  // elements before the first row, and before the output
  Index stride_;
  Bytes data_;
  Bytes mask_;
};

/// With a random root, and now and then uneven counts.
Pattern random_pattern(Random& random, Kind kind, Index ranks, Index columns);

/// Any kind, op and dtype, masked now and then.
Trial random_trial(Random& random, Index ranks, Index columns);

/// Names the first element that differs.
::testing::AssertionResult same_bits(const Bytes& got, const Bytes& expected, Index element_size);

}  // namespace vrank::testing
