// Solves systems with a small, symmetric, positive definite matrix.
#pragma once

#include <vector>

namespace vrank::predict {

using Vector = std::vector<double>;

/// Row i has the i + 1 entries up to the diagonal.
using Triangle = std::vector<Vector>;

/// Over the length of the shorter.
double dot(const Vector& a, const Vector& b);

class Cholesky {
 public:
  Cholesky() = default;
  explicit Cholesky(Triangle matrix);

  /// L⁻¹x, where LLᵀ is the matrix. Its square is xᵀA⁻¹x.
  [[nodiscard]] Vector whiten(Vector x) const;
  [[nodiscard]] Vector solve(Vector x) const;
  [[nodiscard]] Vector inverse_diagonal() const;

 private:
  Triangle factor_;
};

}  // namespace vrank::predict
