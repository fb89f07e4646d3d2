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

std::vector<float> tabulate(DType dtype) {
  const FloatFormat format(dtype);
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

const std::vector<float>& values_of(DType dtype) {
  if (dtype == DType::kFloat16) {
    static const std::vector<float> halves = tabulate(dtype);
    return halves;
  }
  static const std::vector<float> brain_floats = tabulate(DType::kBFloat16);
  return brain_floats;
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
