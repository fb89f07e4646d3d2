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
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    throw InputError(
        fmt::format("unknown dtype '{}'; the dtypes are {}", name, fmt::join(kNames, ", ")));
  }
  return kDTypes.at(found - kNames.begin());
}

}  // namespace vrank
