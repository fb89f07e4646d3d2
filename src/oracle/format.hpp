// Number formats, read from their definitions.
#pragma once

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

/// The value of each of a 16-bit format's bit patterns.
const std::vector<float>& values_of(DType dtype);

/// Calls `visit(at)`, where `at(i)` is element i of `data` as a Value.
template <class Value, class Visit>
decltype(auto) decode(DType dtype, const std::byte* data, Visit visit_values) {
  return visit(dtype, [&]<class T>(std::type_identity<T>) {
    using Stored = std::conditional_t<HalfFloat<T> || std::is_same_v<T, bool>, Bits<T>, T>;
    const float* table = HalfFloat<T> ? values_of(dtype).data() : nullptr;
    return visit_values([=](Index index) {
      Stored stored;
      std::memcpy(&stored, data + index * sizeof(T), sizeof(T));
      if constexpr (HalfFloat<T>) {
        return static_cast<Value>(table[stored]);
      } else {
        return static_cast<Value>(stored);
      }
    });
  });
}

/// One row, with zeros where its mask says so.
template <class Value>
void decode_row(DType dtype, const Rows& rows, Index row, std::span<Value> values) {
  decode<Value>(dtype, rows.at(row), [&](auto at) {
    for (Index c = 0; c < rows.columns; ++c) values[c] = at(c);
  });
  for (Index c = 0; c < rows.columns && rows.mask.present(); ++c) {
    if (!is_valid(rows.mask, row, c)) values[c] = 0;
  }
}

}  // namespace vrank::oracle
