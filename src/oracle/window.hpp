// A closer look at a few columns of a reduction.
#pragma once

#include <optional>
#include <vector>

#include "references.hpp"

namespace vrank::oracle {

/// One row of a result, such as one rank's in a scan, and the input that it reduces.
class Window {
 public:
  Window(const Claim& claim, Source& input, const ResultReader& got, Index row);

  struct Column {
    Index at = 0;
    std::vector<Number> values;    ///< a rank each, with zeros in masked slots
    std::vector<Number> unmasked;  ///< empty if there is no mask
    Expected expected;
    Element got;  ///< where the column is among those judged
  };
  void for_each(Range columns, const std::function<void(const Column&)>& take) const;

  /// Far faster, for floats: the values of each rank in turn.
  void for_each_row(Range columns,
                    const std::function<void(Index rank, std::span<const double>)>& take) const;

  /// Of columns that are among those judged.
  [[nodiscard]] std::vector<std::byte> results(Range columns) const;

  /// Of a sum or a mean, over the plain sum.
  [[nodiscard]] Number factor() const { return how.scale / (claim.op == "mean" ? how.ranks : 1); }

  const Claim& claim;
  Source& input;
  Index ranks;
  Index first_index;   ///< of column 0, in the flat result
  Range judged;        ///< columns
  Index most_columns;  ///< that are worth a look
  Arithmetic how{claim, ranks, false};
  Predictor predict = predictor_of(claim);

 private:
  const ResultReader& got_;
};

/// How the error of a sum goes with each rank's values, and with the exact result.
struct Trend {
  Index columns = 0;  ///< that could be used
  bool bound_is_wide = false;
  bool could_hide = false;  ///< neither the bound nor the trend would show a missing rank
  std::optional<Tampering> suspect;
  bool follows_result = false;
  std::optional<double> factor;  ///< where the result is little but the exact one times this
};
Trend find_trend(const Window& window, std::span<const Range> parts);

struct Survey {
  Range worst;                    ///< the columns with the largest errors
  std::optional<Index> unlikely;  ///< the first whose error rounding would hardly give
};
Survey survey(const Window& window);

/// From the columns in `part` that are outside their bounds; nothing if there are none.
std::optional<Cause> find_cause(const Window& window, Range part, const Trend& trend);

inline Cause cause_of(const Tampering& fault) {
  return {fault.times == 0 ? Cause::Kind::kMissingRank : Cause::Kind::kDoubledRank, fault.rank};
}

/// As vrank leaves a buffer before a collective: all bits set.
inline bool is_poison(const Element& element) {
  return std::popcount(element.bits) == 8 * size_of(element.dtype);
}

}  // namespace vrank::oracle
