// Where the bound is wide, compares every error with what rounding is likely to give: a random walk
// of R steps, on partial sums that are no larger than those of a random order.
#include "window.hpp"

namespace vrank::oracle {

Survey survey(const Window& window) {
  constexpr Index kPiece = 1024;
  constexpr double kUnlikely = 4;  // about 13 standard deviations of a chain
  const auto factor = static_cast<double>(window.factor());
  const auto per_size = static_cast<double>(window.how.step.unit * std::sqrt(window.how.ranks) +
                                            window.how.result.unit);
  const std::vector<Number> zeros(window.ranks);
  const auto least =
      static_cast<double>(window.predict(zeros, {}, window.how).bound / std::abs(factor));

  Survey found;
  double worst = -1;
  std::vector<double> row(kPiece);
  for_each_slice(window.judged, kPiece, [&](Range piece) {
    std::vector<double> sums(piece.size());
    std::vector<double> squares(piece.size());
    window.for_each_row(piece, [&](Index /*rank*/, std::span<const double> values) {
      for (std::size_t c = 0; c < values.size(); ++c) {
        sums[c] += values[c];
        squares[c] += values[c] * values[c];
      }
    });
    const std::vector<std::byte> got = window.results(piece);
    decode_row(window.claim.output,
               Rows::dense(got.data(), 1, piece.size(), size_of(window.claim.output)), 0,
               std::span(row));
    double total = 0;
    for (Index c = 0; c < piece.size(); ++c) {
      const double likely = per_size * std::sqrt(squares[c] + sums[c] * sums[c]) + least;
      const double ratio = std::abs(row[c] / factor - sums[c]) / likely;
      if (!std::isfinite(ratio)) continue;
      total += ratio * ratio;
      if (ratio > kUnlikely && !found.unlikely) found.unlikely = piece.begin + c;
    }
    if (total > worst) {
      worst = total;
      found.worst = piece;
    }
  });
  return found;
}

}  // namespace vrank::oracle
