// Element types at run time, and the one place that turns them into C++ types.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <vrank/floats.hpp>
#include <vrank/portable.hpp>

namespace vrank {

enum class DType : std::uint8_t {
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kBool,
};

/// In the order of DType.
using ElementTypes =
    std::tuple<Float16, BFloat16, float, double, std::int8_t, std::int16_t, std::int32_t,
               std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, bool>;

inline constexpr auto kDTypes = [] {
  std::array<DType, std::tuple_size_v<ElementTypes>> all{};
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<DType>(i);
  return all;
}();

/// Calls `visitor(std::type_identity<T>{})` with the C++ type of `dtype`.
template <std::size_t kAt = 0, class Visitor>
constexpr decltype(auto) visit(DType dtype, Visitor&& visitor) {
  if constexpr (kAt + 1 < kDTypes.size()) {
    if (dtype != kDTypes[kAt]) return visit<kAt + 1>(dtype, std::forward<Visitor>(visitor));
  }
  return visitor(std::type_identity<std::tuple_element_t<kAt, ElementTypes>>{});
}

/// Calls `visitor(std::type_identity<T>{})` for a dtype that is known to be a float.
template <class Visitor>
auto visit_float(DType dtype, Visitor visitor) {
  return visit(dtype, [&]<class T>(std::type_identity<T>) {
    return visitor(std::type_identity<std::conditional_t<Float<T>, T, float>>{});
  });
}

template <class T, std::size_t kAt = 0>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, std::tuple_element_t<kAt, ElementTypes>>) {
    return kDTypes[kAt];
  } else {
    return dtype_of<T, kAt + 1>();
  }
}

/// Bytes in one element.
constexpr Index size_of(DType dtype) {
  return visit(dtype, []<class T>(std::type_identity<T>) { return Index{sizeof(T)}; });
}

constexpr bool is_float(DType dtype) { return dtype <= DType::kFloat64; }
constexpr bool is_signed_integer(DType dtype) {
  return dtype >= DType::kInt8 && dtype <= DType::kInt64;
}

/// The dtype in which arithmetic on `dtype` is done.
constexpr DType wide_dtype(DType dtype) {
  return visit(dtype, []<class T>(std::type_identity<T>) { return dtype_of<Wide<T>>(); });
}

/// NumPy's name, such as "float32".
std::string_view name_of(DType dtype);

/// Throws an InputError that lists the names.
DType parse_dtype(std::string_view name);

}  // namespace vrank
