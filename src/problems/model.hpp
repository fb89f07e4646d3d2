#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <vrank/importance.hpp>
#include <vrank/tensor.hpp>

namespace vrank::problems {

/// The model of importance sampling on the host: its five arrays, end to end.
class HostModel {
 public:
  /// Throws an InputError for a missing tensor, a wrong shape, or a value that makes no density.
  /// The values are rounded to `real`, the precision of the arithmetic.
  static HostModel load(const std::string& path, DType real);

  /// Equal weights, means 2 * normal, stds 1; q has mean 0 and std 3.
  static HostModel generate(Index components, Index dimensions, std::uint64_t seed, DType real);

  [[nodiscard]] Index dimensions() const { return dimensions_; }
  [[nodiscard]] const std::vector<std::byte>& bytes() const { return bytes_; }

  /// The arrays, as a file names them.
  [[nodiscard]] std::vector<TensorInfo> tensors() const;

  /// The model in a copy of `bytes()`.
  [[nodiscard]] Model at(const std::byte* copy) const;

 private:
  HostModel(Index components, Index dimensions, DType real, const std::vector<double>& values);

  Index components_;
  Index dimensions_;
  DType real_;
  std::vector<std::byte> bytes_;
};

}  // namespace vrank::problems
