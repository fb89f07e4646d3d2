#include "view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstdio>

namespace vrank::cli {

std::string to_text(oracle::Number value, DType dtype) {
  if (std::isnan(value)) return "nan";
  if (!is_float(dtype)) return fmt::format("{:.0f}", value);
  return dtype == DType::kFloat64 ? fmt::format("{}", static_cast<double>(value))
                                  : fmt::format("{}", static_cast<float>(value));
}

Json to_json(oracle::Number value, DType dtype) {
  if (is_signed_integer(dtype)) return static_cast<std::int64_t>(value);
  if (!is_float(dtype)) return static_cast<std::uint64_t>(value);
  const auto rounded = static_cast<double>(value);
  return std::isfinite(rounded) ? Json(rounded) : Json(to_text(rounded, DType::kFloat64));
}

Json describe(const problems::Summary& summary, std::string_view backend,
              std::optional<real::Route> route) {
  Json record = {{"problem", summary.name},
                 {"backend", backend},
                 {"route", route ? Json(name_of(*route)) : Json()},
                 {"ranks", summary.ranks},
                 {"dtype", name_of(summary.dtype)}};
  if (!summary.op.empty()) record["op"] = summary.op;
  return record;
}

Json describe(const std::vector<Missing>& missing) {
  Json list = Json::array();
  for (const auto& [backend, reason] : missing)
    list.push_back({{"backend", backend}, {"reason", reason}});
  return list;
}

std::string title(const problems::Summary& summary) {
  return summary.op.empty() ? summary.name : fmt::format("{} {}", summary.name, summary.op);
}

void print(const Json& document) {
  // A path need not be valid UTF-8.
  print(document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

void print_rank_order(const std::vector<std::string>& files) {
  if (files.size() < 2) return;
  constexpr std::size_t kMostShown = 16;
  std::vector<std::string> shown = files;
  if (shown.size() > kMostShown) {
    shown.erase(shown.begin() + kMostShown - 3, shown.end() - 2);
    shown.insert(shown.end() - 2, "...");
  }
  fmt::print(stderr, "vrank: ranks 0 to {} are {}\n", files.size() - 1, fmt::join(shown, ", "));
}

}  // namespace vrank::cli
