#include "view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>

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

std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view right) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const bool number = i < right.size() && right[i] == 'r';
      text += number ? fmt::format("{:>{}}  ", row[i], widths[i])
                     : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  }
  return text;
}

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw InputError(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
}

void print(const Json& document) {
  // A path need not be valid UTF-8.
  print(document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

void print_notes(const Job& job) {
  const std::vector<std::string>& files = job.problems[0]->summary().files;
  if (files.size() > 1) {
    constexpr std::size_t kMostShown = 16;
    std::vector<std::string> shown = files;
    if (shown.size() > kMostShown) {
      shown.erase(shown.begin() + kMostShown - 3, shown.end() - 2);
      shown.insert(shown.end() - 2, "...");
    }
    fmt::print(stderr, "vrank: ranks 0 to {} are {}\n", files.size() - 1, fmt::join(shown, ", "));
  }
  for (const auto& [problem, reason] : job.left_out)
    fmt::print(stderr, "vrank: {} is left out: {}\n", problem, reason);
  for (const auto& [backend, reason] : job.missing)
    fmt::print(stderr, "vrank: {} is not available: {}\n", backend, reason);
}

}  // namespace vrank::cli
