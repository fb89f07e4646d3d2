#include "cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace vrank::predict {
namespace {

double dot_of_first(std::size_t count, const Vector& a, const Vector& b) {
  return std::transform_reduce(a.begin(), a.begin() + count, b.begin(), 0.0);
}

}  // namespace

double dot(const Vector& a, const Vector& b) {
  return dot_of_first(std::min(a.size(), b.size()), a, b);
}

Cholesky::Cholesky(Triangle matrix) : factor_(std::move(matrix)) {
  for (std::size_t i = 0; i < factor_.size(); ++i) {
    Vector& row = factor_[i];
    for (std::size_t j = 0; j < i; ++j)
      row[j] = (row[j] - dot_of_first(j, row, factor_[j])) / factor_[j][j];
    row[i] = std::sqrt(row[i] - dot_of_first(i, row, row));
  }
}

Vector Cholesky::whiten(Vector x) const {
  for (std::size_t i = 0; i < x.size(); ++i)
    x[i] = (x[i] - dot_of_first(i, factor_[i], x)) / factor_[i][i];
  return x;
}

Vector Cholesky::solve(Vector x) const {
  x = whiten(std::move(x));
  for (std::size_t i = x.size(); i-- > 0;) {
    x[i] /= factor_[i][i];
    for (std::size_t j = 0; j < i; ++j) x[j] -= factor_[i][j] * x[i];
  }
  return x;
}

Vector Cholesky::inverse_diagonal() const {
  Vector diagonal(factor_.size());
  for (std::size_t i = 0; i < diagonal.size(); ++i) {
    Vector unit(diagonal.size());
    unit[i] = 1;
    const Vector column = whiten(std::move(unit));
    diagonal[i] = dot(column, column);
  }
  return diagonal;
}

}  // namespace vrank::predict
