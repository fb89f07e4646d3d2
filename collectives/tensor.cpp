#include <vrank/tensor.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vrank/error.hpp>

namespace vrank {

Index element_count(const Shape& shape) {
  // Leaves room to count the bytes of the widest state in an Index.
  constexpr Index kMaxElements = Index{1} << 56;
  Index nonzero = 1;
  bool empty = false;
  for (const Index extent : shape) {
    if (extent < 0) {
      throw InputError(fmt::format("the shape {} has a negative extent", to_string(shape)));
    }
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(nonzero, extent, &nonzero) || nonzero > kMaxElements) {
      throw InputError(fmt::format("the shape {} has more than 2^56 elements", to_string(shape)));
    }
  }
  return empty ? 0 : nonzero;
}

std::string to_string(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace vrank
