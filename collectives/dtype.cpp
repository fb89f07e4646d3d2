#include <vrank/dtype.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <vrank/error.hpp>

namespace vrank {
namespace {

constexpr std::array<std::string_view, kDTypes.size()> kNames = {
    "float16", "bfloat16", "float32", "float64", "int8",   "int16", "int32",
    "int64",   "uint8",    "uint16",  "uint32",  "uint64", "bool"};

}  // namespace

std::string_view name_of(DType dtype) { return kNames.at(static_cast<std::size_t>(dtype)); }

DType parse_dtype(std::string_view name) {
  // Not "float", which has 32 bits in PyTorch and 64 in NumPy.
  constexpr std::pair<std::string_view, DType> kOtherNames[] = {
      {"half", DType::kFloat16}, {"fp16", DType::kFloat16}, {"bf16", DType::kBFloat16},
      {"fp32", DType::kFloat32}, {"fp64", DType::kFloat64}, {"double", DType::kFloat64}};
  for (const auto& [other, dtype] : kOtherNames) {
    if (other == name) return dtype;
  }
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    throw InputError(
        fmt::format("unknown dtype '{}'; the dtypes are {}", name, fmt::join(kNames, ", ")));
  }
  return kDTypes.at(found - kNames.begin());
}

}  // namespace vrank
