// Reading tensors from .npy, .npz and .safetensors files.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include <vrank/tensor.hpp>

namespace vrank::files {

/// One tensor in a file. Opening reads and checks the header alone, and keeps no descriptor, so
/// that thousands can be open at once. Every fault is an InputError that names the file.
class TensorFile {
 public:
  /// `spec` is FILE, or FILE:NAME for one tensor of several. `expected` is the user's --dtype: it
  /// says what untyped 2-byte elements are (bfloat16), and any other mismatch is an error.
  static TensorFile open(const std::string& spec, std::optional<DType> expected = {});

  /// The tensor called `name` in the file at `path`.
  static TensorFile open_named(const std::string& path, const std::string& name);

  [[nodiscard]] const TensorInfo& info() const;

  /// How messages refer to this tensor: the path, with the name where the file holds several.
  [[nodiscard]] const std::string& label() const;

  /// Takes the tensor, in C order, as a matrix with rows of `row_length` elements, and copies
  /// `columns` of `rows` densely to `out`, in the host's byte order and with bools as 0 or 1.
  /// Its memory use does not grow with the file. Safe to call from several threads at once.
  void read(Index row_length, Range rows, Range columns, std::byte* out) const;

 private:
  struct Stored;
  explicit TensorFile(std::shared_ptr<const Stored> stored);
  std::shared_ptr<const Stored> stored_;
};

}  // namespace vrank::files
