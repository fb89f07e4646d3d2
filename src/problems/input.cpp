#include "input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include <vrank/error.hpp>
#include <vrank/files/rank_order.hpp>

namespace vrank::problems {
namespace {

using files::TensorFile;

Input packed_input(const TensorFile& file) {
  const Shape& shape = file.info().shape;
  if (shape.empty() || shape[0] == 0) {
    throw InputError(fmt::format("{} has the shape {}, but a packed tensor has a row for each rank",
                                 file.label(), to_string(shape)));
  }
  Input input = {file.info().dtype, shape[0], {shape.begin() + 1, shape.end()}};
  input.read = [file, length = input.columns()](Range rows, Range columns, std::byte* out) {
    file.read(length, rows, columns, out);
  };
  return input;
}

}  // namespace

std::vector<TensorFile> open_files(const Request& request) {
  std::vector<TensorFile> opened;
  for (const std::string& spec : files::rank_files(request.files)) {
    const TensorFile& file = opened.emplace_back(TensorFile::open(spec, request.dtype));
    if (file.info().dtype != opened[0].info().dtype) {
      throw InputError(fmt::format("{} holds {}, but {} holds {}", file.label(),
                                   name_of(file.info().dtype), opened[0].label(),
                                   name_of(opened[0].info().dtype)));
    }
  }
  return opened;
}

Input input_from_files(const std::vector<TensorFile>& files, bool ragged) {
  if (files.size() == 1) return packed_input(files[0]);
  Input input = {files[0].info().dtype, std::ssize(files), files[0].info().shape};
  for (const TensorFile& file : files) {
    const Shape& shape = file.info().shape;
    if (shape == files[0].info().shape) continue;
    if (!ragged || shape.size() != 1 || input.row_shape.size() != 1) {
      throw InputError(fmt::format("{} has the shape {}, but {} has {}", file.label(),
                                   to_string(shape), files[0].label(),
                                   to_string(files[0].info().shape)));
    }
    input.row_shape[0] = std::max(input.row_shape[0], shape[0]);
    if (!input.length_of)
      input.length_of = [files](Index row) { return files[row].info().shape[0]; };
  }
  input.read = [files, size = size_of(input.dtype)](Range rows, Range columns, std::byte* out) {
    for (Index row = rows.begin; row < rows.end; ++row, out += columns.size() * size) {
      const Index length = element_count(files[row].info().shape);
      const Range stored = Range{0, length}.slice(columns.begin, columns.size());
      if (!stored.empty()) files[row].read(length, {0, 1}, stored, out);
      std::fill(out + stored.size() * size, out + columns.size() * size, std::byte{0});
    }
  };
  return input;
}

Reader mask_from_file(const std::string& spec, const Input& input) {
  const TensorFile file = TensorFile::open(spec);
  Shape shape = input.row_shape;
  shape.insert(shape.begin(), input.rows);
  if (file.info().shape != shape) {
    throw InputError(fmt::format("the mask {} has the shape {}, but the input has {}", file.label(),
                                 to_string(file.info().shape), to_string(shape)));
  }
  return [file, length = input.columns()](Range rows, Range columns, std::byte* out) {
    if (file.info().dtype == DType::kBool) return file.read(length, rows, columns, out);
    visit(file.info().dtype, [&]<class Element>(std::type_identity<Element>) {
      using T = std::conditional_t<std::is_same_v<Element, bool>, std::uint8_t, Element>;
      std::vector<T> numbers(rows.size() * columns.size());
      file.read(length, rows, columns, reinterpret_cast<std::byte*>(numbers.data()));
      for (Index i = 0; i < std::ssize(numbers); ++i) {
        const auto number = widen(numbers[i]);
        if (number != 0 && number != 1) {
          throw InputError(fmt::format(
              "the mask {} holds {} at rank {}, index {}; a mask holds only 0 and 1", file.label(),
              number, rows.begin + i / columns.size(), columns.begin + i % columns.size()));
        }
        out[i] = static_cast<std::byte>(number != 0);
      }
    });
  };
}

}  // namespace vrank::problems
