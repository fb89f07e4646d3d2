// A packed tensor that is read or generated only as its parts are asked for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <vrank/files/tensor_file.hpp>
#include <vrank/packed/engine.hpp>
#include <vrank/problems/request.hpp>

namespace vrank::problems {

/// Writes a rectangle densely to host memory.
using Reader = std::function<void(Range rows, Range columns, std::byte* out)>;

struct Input {
  DType dtype = DType::kFloat32;
  Index rows = 0;
  Shape row_shape;

  /// Either the engine generates the values, or `read` gives them.
  std::optional<std::uint64_t> seed;
  Distribution distribution = {};
  Reader read;
  /// Where `read` generates the values: what it does under a seed that is so much higher.
  std::function<Reader(Index)> redraw;

  /// At most one of these is set.
  Reader read_mask;
  std::function<Index(Index row)> length_of;

  /// With other values, if they are generated.
  [[nodiscard]] Input varied(Index iteration) const {
    Input other = *this;
    if (seed) *other.seed += iteration;
    if (redraw) other.read = redraw(iteration);
    return other;
  }

  [[nodiscard]] bool masked() const { return read_mask || length_of; }
  [[nodiscard]] Index columns() const { return element_count(row_shape); }
};

/// The request's files in rank order. They have one dtype.
std::vector<files::TensorFile> open_files(const Request& request);

/// One file of shape (R, ...), or a file a rank. With `ragged`, 1-D files may differ in length;
/// the rows are then padded with zeros, and `length_of` is set.
Input input_from_files(const std::vector<files::TensorFile>& files, bool ragged);

/// Checks the mask's shape now, and its values as they are read.
Reader mask_from_file(const std::string& spec, const Input& input);

/// Hands out tiles of an input in an engine's memory.
class Staged final : public Source {
 public:
  /// Files are read with up to `threads`.
  Staged(packed::Engine& engine, const Input& input, int threads = 1)
      : engine_(engine), input_(input), threads_(threads) {}

  /// From now on, rank i is row `first + i * step` of the input.
  void aim(Index first, Index step) {
    first_ = first;
    step_ = step;
  }

  /// Fetches all columns of `ranks` once, and serves every later call from those.
  void keep(Range ranks);

  Rows fetch(Range ranks, Range columns) override;
  [[nodiscard]] bool keeps_rows() const override { return kept_.has_value(); }
  [[nodiscard]] Index tile_elements() const override;

 private:
  struct Space {
    packed::Buffer buffer = packed::no_buffer();
    Index bytes = 0;
  };
  std::byte* reserve(Space& space, Index bytes);
  void read_on_threads(const Reader& read, Range rows, Range columns, Index element_size,
                       std::byte* out) const;
  const std::byte* load(const Reader& read, Range ranks, Range columns, Index element_size,
                        Space& space);

  packed::Engine& engine_;
  const Input& input_;
  int threads_;
  Index first_ = 0;
  Index step_ = 1;
  Space values_;
  Space mask_;
  std::vector<std::byte> on_host_;
  std::optional<Resident> kept_;
};

}  // namespace vrank::problems
