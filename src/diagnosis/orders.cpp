#include <vrank/diagnosis/orders.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include <vrank/diagnosis/order_file.hpp>
#include <vrank/error.hpp>

namespace vrank::diagnosis {
namespace {

using packed::Collective;
using packed::Rounding;

constexpr std::array<std::string_view, 4> kDivideNames = {"never", "after", "before", "reciprocal"};

Algorithm algorithm_called(const std::string& name) {
  if (const auto algorithm = Algorithm::parse(name)) return *algorithm;
  throw InputError(fmt::format("unknown order '{}'; the orders are {}", name, order_names()));
}

bool is_file(const std::string& name) {
  std::error_code ignored;
  return !Algorithm::parse(name) &&
         (name.ends_with(".json") || std::filesystem::exists(name, ignored));
}

/// With each step in the data's dtype, and a division after the sum, unless a file says otherwise.
Rounding order_called(const std::string& name, const Collective& collective) {
  if (is_file(name)) return read_order(name, collective);
  return {.name = name,
          .order = std::make_shared<Order>(make_order(algorithm_called(name), collective.pattern)),
          .accumulate = collective.input,
          .divide = collective.op() == "mean" ? Divide::kAfter : Divide::kNever,
          .product = collective.op() == "prod"};
}

Rounding varied(Rounding rounding, std::optional<DType> accumulate, std::optional<Divide> divide) {
  if (accumulate && !is_float(*accumulate))
    throw InputError(fmt::format("accumulate takes a float dtype, not {}", name_of(*accumulate)));
  if (divide && rounding.divide == Divide::kNever) throw InputError("divide is for a mean");
  const auto steps =
      std::pair(accumulate.value_or(rounding.accumulate), divide.value_or(rounding.divide));
  if (steps == std::pair(rounding.accumulate, rounding.divide)) return rounding;
  if (steps.second != Divide::kReciprocal && rounding.divide == Divide::kReciprocal) {
    auto order = std::make_shared<Order>(*rounding.order);
    for (Leaf& leaf : order->leaves) leaf.join = std::min(leaf.join, Join::kAdd);
    rounding.order = order;
  }
  std::tie(rounding.accumulate, rounding.divide) = steps;
  rounding.confirmed = false;
  return rounding;
}

void require_order(const Collective& collective) {
  if (takes_order(collective)) return;
  throw InputError(
      "orders and precisions are for a sum, mean or prod of floats, in an all-reduce, reduce or "
      "reduce-scatter");
}

}  // namespace

std::vector<std::string> usual_orders(Index ranks) {
  std::vector<std::string> orders;
  for (const Algorithm& algorithm : plain_algorithms()) orders.push_back(algorithm.name());
  for (const Index group : {4, 8}) {
    if (group < ranks) orders.push_back(Algorithm{Algorithm::Family::kTwoLevel, group}.name());
  }
  return orders;
}

std::string order_names() {
  std::string names;
  for (const Algorithm& algorithm : plain_algorithms()) names += algorithm.name() + ", ";
  return names + "two-level:G, or a file from vrank learn";
}

std::string_view name_of(Divide divide) {
  return kDivideNames.at(static_cast<std::size_t>(divide));
}

Divide parse_divide(std::string_view name) {
  const auto* found = std::find(kDivideNames.begin() + 1, kDivideNames.end(), name);
  if (found == kDivideNames.end())
    throw InputError(fmt::format("a mean divides after, before or reciprocal, not '{}'", name));
  return static_cast<Divide>(found - kDivideNames.begin());
}

bool takes_order(const Collective& collective) {
  const std::string_view op = collective.op();
  return is_float(collective.input) && collective.pattern.kind != Kind::kScan &&
         (op == "sum" || op == "mean" || op == "prod");
}

std::shared_ptr<const Rounding> make_rounding(const RoundingRequest& request,
                                              const Collective& collective) {
  const DType wide = wide_dtype(collective.input);
  if (!request.given()) return nullptr;
  const bool any_order = collective.reduction && collective.reduction->any_order;
  if (any_order && !request.accumulate && !request.divide && !is_file(*request.order)) {
    algorithm_called(*request.order);
    return nullptr;  // every order gives the same bits
  }
  require_order(collective);
  const Rounding rounding = varied(
      order_called(request.order.value_or("tree"), collective),
      request.order ? request.accumulate : request.accumulate.value_or(wide), request.divide);
  const bool defined =
      !request.order && rounding.accumulate == wide && rounding.divide <= Divide::kAfter;
  return defined ? nullptr : std::make_shared<Rounding>(rounding);
}

std::vector<Rounding> roundings_of(const Collective& collective, std::vector<std::string> orders,
                                   const std::vector<DType>& accumulate,
                                   const std::vector<Divide>& divide) {
  require_order(collective);
  if (orders.empty()) orders = usual_orders(collective.pattern.ranks);
  std::vector<std::optional<DType>> precisions(accumulate.begin(), accumulate.end());
  for (const DType dtype : {collective.input, DType::kFloat32, DType::kFloat64}) {
    if (accumulate.empty() && (precisions.empty() || dtype > *precisions.back()))
      precisions.emplace_back(dtype);
  }
  std::vector<std::optional<Divide>> places(divide.begin(), divide.end());
  if (places.empty() && collective.op() == "mean")
    places = {Divide::kAfter, Divide::kBefore, Divide::kReciprocal};
  if (places.empty()) places.emplace_back();

  std::vector<Rounding> all;
  for (const std::string& name : orders) {
    const Rounding order = order_called(name, collective);
    for (const auto& precision : precisions) {
      for (const auto& place : places) all.push_back(varied(order, precision, place));
    }
  }
  return all;
}

std::string describe_steps(DType accumulate, Divide divide) {
  constexpr std::array<std::string_view, 4> kWays = {
      "", ", dividing after the sum", ", dividing before the sum",
      ", multiplying by a rounded 1/R before the sum"};
  return fmt::format("in {}{}", name_of(accumulate), kWays.at(static_cast<std::size_t>(divide)));
}

}  // namespace vrank::diagnosis
