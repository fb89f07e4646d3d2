// Orders and precisions, by the names that users give them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/packed/collective.hpp>
#include <vrank/packed/rounding.hpp>

namespace vrank::diagnosis {

struct RoundingRequest {
  std::optional<std::string> order;  ///< an algorithm, or the path of an order file
  std::optional<DType> accumulate;
  std::optional<Divide> divide;

  [[nodiscard]] bool given() const { return order || accumulate || divide; }
};

/// The built-in ones, with the usual sizes of a group.
std::vector<std::string> usual_orders(Index ranks);

/// What `order` may be, as a phrase.
std::string order_names();

std::string_view name_of(Divide divide);

/// "after", "before" or "reciprocal"; else throws an InputError.
Divide parse_divide(std::string_view name);

/// Whether it is a sum, mean or product of floats whose result is one row.
bool takes_order(const packed::Collective& collective);

/// For `Collective::rounding`: null if the request comes to the defined answer. Throws an
/// InputError if it does not fit the collective.
std::shared_ptr<const packed::Rounding> make_rounding(const RoundingRequest& request,
                                                      const packed::Collective& collective);

/// Every combination of the choices. An empty list of orders stands for the built-in ones; the
/// other two, for all that make sense.
std::vector<packed::Rounding> roundings_of(const packed::Collective& collective,
                                           std::vector<std::string> orders,
                                           const std::vector<DType>& accumulate,
                                           const std::vector<Divide>& divide);

/// Such as "in bfloat16, dividing before the sum".
std::string describe_steps(DType accumulate, Divide divide);

}  // namespace vrank::diagnosis
