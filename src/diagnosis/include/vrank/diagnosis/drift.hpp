// How far each way of summing strays from the exact result.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <vrank/diagnosis/orders.hpp>

namespace vrank::diagnosis {

/// An empty list stands for all the usual choices.
struct DriftOptions {
  std::vector<std::string> orders;
  std::vector<DType> accumulate;
  std::vector<Divide> divide;
  /// The largest `rms_rel_error` that counts as accurate; by default, the dtype's epsilon.
  std::optional<double> tolerance;
};

/// The errors leave out elements that overflow or cannot be measured, and are not finite if none is
/// left.
struct DriftRow {
  std::string order;
  DType accumulate = DType::kFloat32;
  Divide divide = Divide::kNever;
  double max_rel_error = 0;  ///< the largest error, over the largest exact result
  double rms_rel_error = 0;  ///< the norm of the errors, over that of the exact results
  Index overflowed = 0;      ///< elements that are not finite, although their input is
  Index underflowed = 0;     ///< elements in which a term or the result is too small to be normal
};

struct Drift {
  std::vector<DriftRow> rows;
  double tolerance = 0;
  Index unmeasured = 0;  ///< elements whose input, or whose sum in float64, is not finite
  /// Of the accurate rows, the one with the narrowest steps, and then the least traffic.
  std::optional<std::size_t> cheapest;
  /// The same, of the rows whose error is within a tenth of the least.
  std::optional<std::size_t> best;
};

/// The collective is a sum or a mean of floats; else this throws an InputError. The source is in
/// the engine's memory.
Drift drift(packed::Engine& engine, const packed::Collective& collective, Source& source,
            const DriftOptions& options);

}  // namespace vrank::diagnosis
