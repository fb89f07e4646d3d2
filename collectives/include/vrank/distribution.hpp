#pragma once

#include <cstdint>

#include <vrank/portable.hpp>

namespace vrank {

/// Of generated floats: a standard one, times `scale`.
struct Distribution {
  enum class Family : std::uint8_t { kNormal, kLogNormal, kUniform, kConstant };
  Family family = Family::kNormal;
  double scale = 1;

  [[nodiscard]] VRANK_HD bool is_default() const { return family == Family::kNormal && scale == 1; }
};

}  // namespace vrank
