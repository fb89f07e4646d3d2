// Rounding or bug? Judges a result offline, in memory that does not grow with the tensor.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <vrank/diagnosis/orders.hpp>
#include <vrank/oracle/judge.hpp>

namespace vrank::diagnosis {

struct CheckOptions {
  std::optional<DType> wire;  ///< the dtype in which the job really reduced
  double scale = 1;           ///< a factor that it applied
  RoundingRequest rounding;   ///< narrows down the orders that are tried
};

/// What a job gave to a collective and got from it, in host memory or files. The functions are
/// called from several threads at once.
struct Dump {
  std::function<std::unique_ptr<Source>(packed::Engine& host)> input;
  /// The whole result; or, where every rank gets the same, each rank's copy of it.
  std::vector<oracle::ResultReader> copies;
  bool in_memory = false;  ///< else short pieces of a row are slow to get
};

struct Checked {
  oracle::Finding finding;
  std::optional<packed::Rounding> order;  ///< the one that was given or found, if any

  /// The order's name, if it explains every element.
  [[nodiscard]] std::optional<std::string> replayed_order() const;

  /// A few sentences for a bug report.
  [[nodiscard]] std::string message() const;
};

/// The collective has no `rounding` of its own. Throws an InputError for options that do not fit
/// it.
Checked check(const packed::Collective& collective, const Dump& dump, const CheckOptions& options);

/// The same for arrays in host memory. Each copy is dense, and has the collective's output dtype.
Checked check(const packed::Collective& collective, const Rows& input,
              std::span<const std::byte* const> copies, const CheckOptions& options);

}  // namespace vrank::diagnosis
