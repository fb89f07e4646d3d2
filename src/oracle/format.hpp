// Number formats, read from their definitions.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include <vrank/oracle/judge.hpp>
#include <vrank/rows.hpp>

namespace vrank::oracle {

struct FloatFormat {
  explicit FloatFormat(DType dtype);

  int precision;  ///< bits, with the leading one
  int max_exponent;
  Number unit = std::ldexp(1.0L, -precision);  ///< the largest relative error of one rounding
  Number smallest_normal = std::ldexp(1.0L, 1 - max_exponent);
  Number smallest = 2 * unit * smallest_normal;
  Number largest = std::ldexp(2 - 2 * unit, max_exponent);
};

/// The value of each bit pattern.
const float* float16_values();

/// Calls `visit(at)`, where `at(i)` is element i of `data` as a Value.
template <class Value, class Visit>
decltype(auto) decode(DType dtype, const std::byte* data, Visit visit_values) {
  return visit(dtype, [&]<class T>(std::type_identity<T>) {
    using Stored = std::conditional_t<HalfFloat<T> || std::is_same_v<T, bool>, Bits<T>, T>;
    const float* table = std::is_same_v<T, Float16> ? float16_values() : nullptr;
    return visit_values([=](Index index) {
      Stored stored;
      std::memcpy(&stored, data + index * Index{sizeof(T)}, sizeof(T));
      if constexpr (std::is_same_v<T, Float16>) {
        return static_cast<Value>(table[stored]);
      } else if constexpr (std::is_same_v<T, BFloat16>) {
        return static_cast<Value>(
            std::bit_cast<float>(std::uint32_t{stored} << 16));  // by definition
      } else {
        return static_cast<Value>(stored);
      }
    });
  });
}

/// One row, with zeros where its mask says so.
template <class Value>
void decode_row(DType dtype, const Rows& rows, Index row, std::span<Value> values) {
  const Index columns = rows.columns;
  Value* const out = values.data();
  decode<Value>(dtype, rows.at(row), [=](auto at) {
    for (Index c = 0; c < columns; ++c) out[c] = at(c);
  });
  if (rows.mask.valid != nullptr) {
    const std::uint8_t* valid = rows.mask.valid + row * rows.mask.pitch;
    for (Index c = 0; c < columns; ++c) out[c] = valid[c] != 0 ? out[c] : 0;
  } else if (rows.mask.lengths != nullptr) {
    const Index kept =
        std::clamp<Index>(rows.mask.lengths[row] - rows.mask.first_column, 0, columns);
    std::fill(out + kept, out + columns, Value{0});
  }
}

}  // namespace vrank::oracle
