#include "view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstdio>

namespace vrank::cli {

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

Json describe(const diagnosis::Checked& checked) {
  const auto maybe = [](const auto& value) { return value ? Json(*value) : Json(); };
  const oracle::Finding& finding = checked.finding;
  Json record = {{"verdict", name_of(finding.verdict)},
                 {"order", maybe(checked.replayed_order())},
                 {"compared", finding.compared},
                 {"replayed", finding.replayed},
                 {"wrong", finding.wrong},
                 {"max_abs_error", to_json(finding.max_abs_error)},
                 {"first", nullptr},
                 {"cause", nullptr},
                 {"message", checked.message()}};
  if (checked.replayed_order()) {
    record["accumulate"] = name_of(checked.order->accumulate);
    if (checked.order->divide != Divide::kNever)
      record["divide"] = diagnosis::name_of(checked.order->divide);
  }
  const oracle::Cause& cause = finding.cause;
  if (const oracle::Element& first = finding.first; finding.fails()) {
    record["first"] = {
        {"rank", first.rank},
        {"index", first.index},
        {"got", to_json(first.got, first.dtype)},
        {"exact", to_json(first.exact, first.dtype)},
        {"bound", to_json(first.bound)},
        {"bits", fmt::format("{:#x}", first.bits)},
        {"due_bits", first.due_bits ? Json(fmt::format("{:#x}", *first.due_bits)) : Json()},
        {"bit", maybe(first.flipped_bit() ? first.flipped_bit() : cause.bit)}};
  }
  if (finding.has_cause()) {
    record["cause"] = {{"kind", name_of(cause.kind)}, {"rank", maybe(cause.rank)}};
    if (cause.factor) record["cause"]["factor"] = to_json(*cause.factor);
    if (cause.shift) record["cause"]["shift"] = *cause.shift;
    if (cause.bit) record["cause"]["bit"] = *cause.bit;
    if (cause.wire) record["cause"]["wire"] = name_of(*cause.wire);
  }
  return record;
}

std::string paragraph(std::string_view text, std::string_view indent) {
  std::string lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(". "), text.size() - 1) + 1;
    lines.append(indent).append(text.substr(0, end)).push_back('\n');
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string title(const problems::Summary& summary) {
  return summary.op.empty() ? summary.name : fmt::format("{} {}", summary.name, summary.op);
}

std::string dump(const Json& document) {
  // A path need not be valid UTF-8.
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void print(const Json& document) { print(dump(document)); }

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
