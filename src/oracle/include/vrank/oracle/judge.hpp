// The oracle: judges results against exact arithmetic. It decodes values itself and shares no
// arithmetic with the kernels, so that the two cannot be wrong together. All memory is the host's.
#pragma once

#include <cstddef>
#include <string_view>

#include <vrank/importance.hpp>
#include <vrank/oracle/finding.hpp>
#include <vrank/pattern.hpp>
#include <vrank/rows.hpp>

namespace vrank::oracle {

/// Two results for the same elements.
struct Results {
  const std::byte* got = nullptr;      ///< the one under test
  const std::byte* defined = nullptr;  ///< the virtual one, which is held to a tighter bound
  bool same_bits = false;              ///< `got` is promised to have the defined bits
  /// The index of a reduced element that is known from elsewhere to be wrong, to describe it alone.
  Index accused = -1;
};

struct Claim {
  Pattern pattern;
  std::string_view op;  ///< empty where data only moves
  DType input = DType::kFloat32;
  DType output = DType::kFloat32;
  Range units;    ///< the part of the result that is judged
  Range holders;  ///< the ranks that hold it
  Results results;
};

/// Reads the input tile by tile.
Finding judge(const Claim& claim, Source& input);

/// `mean` has the samples' dtype, and `ess`, which counts as element D, their wide dtype.
Finding judge_sampling(DType dtype, Index samples, const Model& model, Source& input,
                       const Results& mean, const Results& ess);

/// Element `index` of an array.
Element element_at(DType dtype, const std::byte* data, Index index);

}  // namespace vrank::oracle
