#include "columns.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <vrank/error.hpp>

#include "text.hpp"

namespace vrank::report {
namespace {

constexpr Column kColumns[] = {{"system", &Record::system},
                               {"gpu", &Record::gpu},
                               {"intra_link", &Record::intra_link},
                               {"inter_link", &Record::inter_link},
                               {"inter_gbps_per_node", &Record::inter_gbps_per_node},
                               {"nodes", &Record::nodes},
                               {"gpus_per_node", &Record::gpus_per_node},
                               {"nccl_version", &Record::nccl_version},
                               {"collective", &Record::collective},
                               {"dtype", &Record::dtype},
                               {"bytes", &Record::bytes, true},
                               {"time_us", &Record::time_us, true},
                               {"ranks", &Record::ranks},
                               {"op", &Record::op},
                               {"backend", &Record::backend},
                               {"route", &Record::route},
                               {"p99_us", &Record::p99_us},
                               {"skew_us", &Record::skew_us},
                               {"launch_us", &Record::launch_us},
                               {"wrong", &Record::wrong},
                               {"in_place_time_us", &Record::in_place_time_us},
                               {"in_place_wrong", &Record::in_place_wrong},
                               {"cache", &Record::cache},
                               {"order", &Record::order},
                               {"accumulate", &Record::accumulate},
                               {"divide", &Record::divide},
                               {"shared_gpu", &Record::shared_gpu},
                               {"oversubscribed", &Record::oversubscribed},
                               {"cpu", &Record::cpu},
                               {"library", &Record::library},
                               {"tool", &Record::tool},
                               {"run", &Record::run}};

// Each overload returns whether the cell holds a value of that type.
bool read(const std::string& cell, std::string& value) {
  value = cell;
  return true;
}
bool read(const std::string& cell, bool& value) {
  value = lower(cell) == "true" || cell == "1";
  return value || lower(cell) == "false" || cell == "0";
}
bool read(const std::string& cell, std::optional<Index>& value) {
  value = to_count(cell);
  return value.has_value();
}
bool read(const std::string& cell, std::optional<double>& value) {
  value = to_number(cell);
  return value.has_value();
}
template <class Number>
bool read(const std::string& cell, Number& value) {
  std::optional<Number> number;
  if (read(cell, number)) value = *number;
  return number.has_value();
}

}  // namespace

bool Column::absent(const Record& record) const {
  static const Record nothing;
  const auto unset = [&](auto member) { return record.*member == nothing.*member; };
  return !required && !std::holds_alternative<bool Record::*>(field) && std::visit(unset, field);
}

void Column::set(Record& record, const std::string& cell) const {
  if (cell.empty() && required) throw InputError(fmt::format("it has no {}", name));
  if (!cell.empty() && !std::visit([&](auto member) { return read(cell, record.*member); }, field))
    throw InputError(fmt::format("{} cannot be {}", name, excerpt(cell)));
}

std::span<const Column> columns() { return kColumns; }

const Column* find_column(std::string_view name) {
  const auto* found = std::ranges::find(kColumns, name, &Column::name);
  return found == std::end(kColumns) ? nullptr : found;
}

void check_format(std::string_view version) {
  if (to_count(version) > kFormatVersion)
    throw InputError(fmt::format("format version {} needs a later vrank", version));
}

}  // namespace vrank::report
