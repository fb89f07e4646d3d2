// The fields of a record by name, for the CSV and for JSON.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include <vrank/report/records.hpp>

namespace vrank::report {

struct Column {
  std::string_view name;
  std::variant<std::string Record::*, Index Record::*, double Record::*, bool Record::*,
               std::optional<Index> Record::*, std::optional<double> Record::*>
      field;
  bool required = false;

  [[nodiscard]] bool holds_text() const { return field.index() == 0; }

  /// Whether the record leaves this field out.
  [[nodiscard]] bool absent(const Record& record) const;

  /// An empty cell changes nothing. Throws an InputError if the field cannot hold the cell.
  void set(Record& record, const std::string& cell) const;
};

std::span<const Column> columns();
const Column* find_column(std::string_view name);

/// Throws an InputError if a later vrank wrote this format version.
void check_format(std::string_view version);

}  // namespace vrank::report
