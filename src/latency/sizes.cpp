#include <vrank/latency/sizes.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include <vrank/error.hpp>
#include <vrank/text.hpp>

namespace vrank::latency {
namespace {

constexpr std::string_view kUnits = "KMGT";
constexpr Index kMostBytes = Index{1} << 50;
constexpr std::size_t kMostSizes = 100'000;

}  // namespace

Index parse_size(std::string_view option, std::string_view text) {
  double value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  std::string suffix = lower({rest, text.end()});
  if (suffix.ends_with('b')) suffix.pop_back();
  if (suffix.size() == 2 && suffix[1] == 'i') suffix.pop_back();
  const std::size_t unit = lower(kUnits).find(suffix);
  const bool scaled = suffix.size() == 1 && unit != std::string::npos;
  if (error != std::errc() || !(value >= 0) ||
      (!scaled && (!suffix.empty() || value != std::floor(value)))) {
    throw InputError(
        fmt::format("{}: '{}' is not a whole number or a size such as 64K or 1.5G", option, text));
  }
  if (scaled) value = std::ldexp(value, 10 * static_cast<int>(unit + 1));
  if (value > static_cast<double>(kMostBytes))
    throw InputError(fmt::format("{}: {} is over {}", option, text, size_text(kMostBytes)));
  return static_cast<Index>(value);
}

std::string size_text(Index bytes) {
  std::size_t units = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && units < kUnits.size(); ++units) bytes /= 1024;
  return units == 0 ? std::to_string(bytes) : fmt::format("{}{}", bytes, kUnits[units - 1]);
}

std::vector<Index> Sweep::sizes() const {
  constexpr Index kDefaultEnd = Index{32} << 20;
  const Index from = first.value_or(std::min(kDefaultEnd, last.value_or(kDefaultEnd)));
  const Index to = last.value_or(std::max(kDefaultEnd, from));
  const Index times = factor.value_or(1);
  const Index step = increment.value_or(Index{1} << 20);
  if (from > to)
    throw InputError(fmt::format("-b {} is above -e {}", size_text(from), size_text(to)));
  if (times < 1) throw InputError("-f must be 1 or more");
  if (times == 1 && step == 0) throw InputError("-i must be 1 or more");
  std::vector<Index> all;
  for (Int128 size = from; size <= to;
       size = times > 1 ? std::max<Int128>(size * times, 1) : size + step) {
    if (all.size() == kMostSizes) {
      throw InputError(
          fmt::format("the sweep has over {} sizes; give a larger -i, or -f 2", kMostSizes));
    }
    all.push_back(static_cast<Index>(size));
  }
  return all;
}

}  // namespace vrank::latency
