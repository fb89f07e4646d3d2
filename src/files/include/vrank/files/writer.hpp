// Writing tensors to .npy, .npz and .safetensors files.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <vrank/tensor.hpp>

namespace vrank::files {

/// Throws an InputError unless a Writer could be made for these arguments. Changes nothing.
void check_writable(const std::string& path, const std::vector<TensorInfo>& tensors);

/// Writes a file piece by piece, in the format that its extension names. The file appears whole,
/// at commit(), or not at all: until then, whatever was at `path` stays as it was.
class Writer {
 public:
  Writer(const std::string& path, std::vector<TensorInfo> tensors);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  /// The next bytes of the tensors, in their order, each in C order. A piece may span tensors.
  void append(std::span<const std::byte> bytes);
  void commit();

 private:
  struct State;
  /// A step owns the state while it runs, so that its failure removes the unfinished file.
  std::unique_ptr<State> take_state();

  std::unique_ptr<State> state_;
};

}  // namespace vrank::files
