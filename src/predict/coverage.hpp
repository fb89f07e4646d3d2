// How far a question lies from what was measured.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "basis.hpp"
#include "model.hpp"

namespace vrank::predict {

class Coverage {
 public:
  Coverage(const Basis& basis, Kind kind, Layout layout);

  [[nodiscard]] Support support(Index bytes) const;

  /// The size itself if it lies between measured ones, and else the nearest of those.
  [[nodiscard]] double nearest(double bytes) const;

  /// Of the logarithm of the time, for effects that no measurement could have shown. The costs are
  /// those at `bytes` and at the nearest size.
  [[nodiscard]] double variance(double bytes, const Cost& cost, const Cost& nearest_cost) const;

  /// Nothing if only other collectives were measured. Leaves the misfit out.
  [[nodiscard]] std::optional<Extent> extent() const;

  /// A sentence for each way in which these sizes are extrapolated.
  [[nodiscard]] std::vector<std::string> notes(std::span<const Index> sizes) const;

 private:
  [[nodiscard]] bool spans(Index bytes) const;

  Layout layout_;
  bool measured_;
  bool has_kind_;
  Extent all_;                 ///< of the collective, or else of the others
  Extent near_;                ///< of the layout, or else as `all_`
  std::vector<double> sizes_;  ///< measured for this collective and layout
  double doublings_ = 0;       ///< beyond the measured layouts
  double bus_doublings_ = 0;   ///< of the GPUs on a bus whose crowding is not measured
};

}  // namespace vrank::predict
