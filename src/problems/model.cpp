#include "model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include <vrank/error.hpp>
#include <vrank/files/tensor_file.hpp>
#include <vrank/oracle/judge.hpp>
#include <vrank/random.hpp>

namespace vrank::problems {
namespace {

using files::TensorFile;

enum class Sign : std::uint8_t { kAny, kNotNegative, kPositive };

void append_checked(const TensorFile& file, const Shape& shape, Sign sign, DType real,
                    std::vector<double>& values) {
  const TensorInfo& info = file.info();
  if (info.shape != shape) {
    throw InputError(fmt::format("{} has the shape {}, but mix_mus calls for {}", file.label(),
                                 to_string(info.shape), to_string(shape)));
  }
  const Index count = element_count(shape);
  std::vector<std::byte> bytes(info.bytes());
  file.read(count, {0, 1}, {0, count}, bytes.data());
  const bool single = real == DType::kFloat32;
  const double largest =
      single ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  for (Index i = 0; i < count; ++i) {
    const auto value = static_cast<double>(oracle::element_at(info.dtype, bytes.data(), i).got);
    const auto require = [&](bool holds, std::string_view rule) {
      if (!holds)
        throw InputError(
            fmt::format("{} holds {} at index {}, but must be {}", file.label(), value, i, rule));
    };
    require(std::abs(value) <= largest, fmt::format("finite in {}", name_of(real)));
    require(sign != Sign::kNotNegative || value >= 0, "0 or more");
    require(sign != Sign::kPositive || value > 0, "greater than 0");
    require(sign != Sign::kPositive || value * largest > 4,
            fmt::format("large enough to divide by in {}", name_of(real)));
    values.push_back(single ? static_cast<float>(value) : value);
  }
}

}  // namespace

HostModel::HostModel(Index components, Index dimensions, DType real,
                     const std::vector<double>& values)
    : components_(components),
      dimensions_(dimensions),
      real_(real),
      bytes_(values.size() * size_of(real)) {
  if (real == DType::kFloat64) {
    std::memcpy(bytes_.data(), values.data(), bytes_.size());
  } else {
    const std::vector<float> singles(values.begin(), values.end());
    std::memcpy(bytes_.data(), singles.data(), bytes_.size());
  }
}

HostModel HostModel::load(const std::string& path, DType real) {
  const auto open = [&](const char* name) { return TensorFile::open_named(path, name); };
  const TensorFile mus = open("mix_mus");
  const Shape& shape = mus.info().shape;
  if (shape.size() != 2 || element_count(shape) == 0) {
    throw InputError(fmt::format("{} has the shape {}, but must be (K, D), with both 1 or more",
                                 mus.label(), to_string(shape)));
  }
  std::vector<double> values;
  append_checked(open("mix_weights"), {shape[0]}, Sign::kNotNegative, real, values);
  if (std::ranges::max(values) == 0)
    throw InputError(fmt::format("the mix_weights of {} are all 0", path));
  append_checked(mus, shape, Sign::kAny, real, values);
  append_checked(open("mix_stds"), shape, Sign::kPositive, real, values);
  append_checked(open("q_mu"), {shape[1]}, Sign::kAny, real, values);
  append_checked(open("q_std"), {shape[1]}, Sign::kPositive, real, values);
  return {shape[0], shape[1], real, values};
}

HostModel HostModel::generate(Index components, Index dimensions, std::uint64_t seed, DType real) {
  constexpr Index kMostValues = Index{1} << 28;
  if (components < 1 || element_count({components, dimensions}) > kMostValues) {
    throw InputError(fmt::format(
        "a generated model has 1 or more components and at most 2^28 means, not {} x {}",
        components, dimensions));
  }
  std::vector<double> values(components, 1.0 / static_cast<double>(components));
  for (Index k = 0; k < components; ++k) {
    // Negative rows, which no sample has.
    for (Index d = 0; d < dimensions; ++d)
      values.push_back(2 * random::draw<float>(seed, -1 - k, d / 4).at[d % 4]);
  }
  values.insert(values.end(), components * dimensions, 1);
  values.insert(values.end(), dimensions, 0);
  values.insert(values.end(), dimensions, 3);
  return {components, dimensions, real, values};
}

std::vector<TensorInfo> HostModel::tensors() const {
  return {{"mix_weights", real_, {components_}},
          {"mix_mus", real_, {components_, dimensions_}},
          {"mix_stds", real_, {components_, dimensions_}},
          {"q_mu", real_, {dimensions_}},
          {"q_std", real_, {dimensions_}}};
}

Model HostModel::at(const std::byte* copy) const {
  return Model::end_to_end(components_, dimensions_, real_, copy);
}

}  // namespace vrank::problems
