#include "format.hpp"

#include <limits>

#include <vrank/oracle/judge.hpp>

namespace vrank::oracle {
namespace {

int precision_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return 11;
    case DType::kBFloat16: return 8;
    case DType::kFloat32: return 24;
    default: return 53;
  }
}

std::vector<float> tabulate_float16() {
  const FloatFormat format(DType::kFloat16);
  const int fractions = 1 << (format.precision - 1);
  std::vector<float> values;
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const int exponent = (bits & 0x7fff) / fractions;
    const int fraction = bits % fractions;
    float size = std::ldexp(static_cast<float>(exponent == 0 ? 2 * fraction : fractions + fraction),
                            exponent - format.max_exponent - format.precision + 1);
    if (exponent > 2 * format.max_exponent) {
      size = fraction == 0 ? std::numeric_limits<float>::infinity() : std::nanf("");
    }
    values.push_back(bits >= 0x8000 ? -size : size);
  }
  return values;
}

}  // namespace

FloatFormat::FloatFormat(DType dtype)
    : precision(precision_of(dtype)),
      max_exponent((1 << (8 * size_of(dtype) - precision - 1)) - 1) {}

const float* float16_values() {
  static const std::vector<float> values = tabulate_float16();
  return values.data();
}

Element element_at(DType dtype, const std::byte* data, Index index) {
  Element element = {.index = index, .dtype = dtype};
  element.got = decode<Number>(dtype, data, [&](auto at) { return at(index); });
  visit(dtype, [&]<class T>(std::type_identity<T>) {
    Bits<T> bits = 0;
    std::memcpy(&bits, data + index * sizeof(T), sizeof(T));
    element.bits = bits;
  });
  return element;
}

}  // namespace vrank::oracle
