// The oracle: judges results against exact arithmetic. It decodes values itself and shares no
// arithmetic with the kernels, so that the two cannot be wrong together. All memory is the host's.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

#include <vrank/importance.hpp>
#include <vrank/oracle/finding.hpp>
#include <vrank/pattern.hpp>
#include <vrank/rows.hpp>

namespace vrank::oracle {

/// Results for the same elements. Only `got` must be there.
struct Results {
  const std::byte* got = nullptr;      ///< the one under test
  const std::byte* defined = nullptr;  ///< the virtual one, which is held to a tighter bound
  bool same_bits = false;              ///< `got` is promised to have the defined bits
  /// The index of a reduced element that is known from elsewhere to be wrong, to describe it alone.
  Index accused = -1;
  const std::byte* replayed = nullptr;  ///< what some order gives
  bool confirmed = false;               ///< `got` is known to follow that order
};

struct Claim {
  Pattern pattern;
  std::string_view op;  ///< empty where data only moves
  DType input = DType::kFloat32;
  DType output = DType::kFloat32;
  Range units;    ///< the part of the result that is judged
  Range holders;  ///< the ranks that hold it
  Results results;
  std::optional<DType> wire = {};  ///< the precision of the steps, if it is not the input's
  double scale = 1;                ///< a factor on a sum or a mean
};

/// Reads the input tile by tile.
Finding judge(const Claim& claim, Source& input);

/// Copies elements of the flat result.
using ResultReader = std::function<void(Range elements, std::byte* out)>;

/// Looks closer at some thousand elements of the claim's units, which `got` reads in place of the
/// claim's results. Names the cause of `wrong`; and makes `rounding` `undecided` where a missing or
/// doubled rank could hide within the bound.
void examine(const Claim& claim, Source& input, const ResultReader& got, Finding& finding);

/// `mean` has the samples' dtype, and `ess`, which counts as element D, their wide dtype.
Finding judge_sampling(DType dtype, Index samples, const Model& model, Source& input,
                       const Results& mean, const Results& ess);

inline bool is_valid(const Mask& mask, Index row, Index column) {
  return mask.valid != nullptr ? mask.valid[row * mask.pitch + column] != 0
                               : mask.first_column + column < mask.lengths[row];
}

/// Element `index` of an array.
Element element_at(DType dtype, const std::byte* data, Index index);

}  // namespace vrank::oracle
