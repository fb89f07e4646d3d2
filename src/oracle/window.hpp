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

  const Claim& claim;
  Index ranks;
  Index first_index;   ///< of column 0, in the flat result
  Range judged;        ///< columns
  Index most_columns;  ///< that are worth a look
  Arithmetic how{claim, ranks, false};
  Predictor predict = predictor_of(claim);

 private:
  Source& input_;
  const ResultReader& got_;
};

/// How the error of a sum goes with each rank's values.
struct Trend {
  std::optional<Tampering> suspect;
  bool could_hide = false;  ///< neither the bound nor the trend would show a missing rank
};
Trend find_trend(const Window& window, std::span<const Range> parts);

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
