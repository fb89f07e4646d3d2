#include <vrank/latency/conventions.hpp>

#include <utility>

namespace vrank::latency {

double bus_factor(Kind kind, Index ranks) {
  const double others = static_cast<double>(ranks - 1) / static_cast<double>(ranks);
  if (kind == Kind::kAllReduce) return 2 * others;
  return gathers(kind) || cuts_rows(kind) ? others : 1;
}

std::string_view own_name(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kNames[] = {
      {"half", "float16"}, {"float", "float32"}, {"double", "float64"},
      {"int", "int32"},    {"char", "int8"},     {"avg", "mean"}};
  for (const auto& [theirs, ours] : kNames) {
    if (theirs == name) return ours;
  }
  return name;
}

}  // namespace vrank::latency
