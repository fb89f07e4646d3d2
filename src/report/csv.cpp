#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include <vrank/error.hpp>
#include <vrank/latency/conventions.hpp>

#include "readers.hpp"
#include "text.hpp"

namespace vrank::report {
namespace {

constexpr Index kFormat = 1;
constexpr std::string_view kFormatColumn = "format_version";

struct Column {
  std::string_view name;
  std::variant<std::string Record::*, Index Record::*, double Record::*, bool Record::*,
               std::optional<Index> Record::*, std::optional<double> Record::*>
      field;
  bool required = false;
};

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
                               {"shared_gpu", &Record::shared_gpu},
                               {"oversubscribed", &Record::oversubscribed},
                               {"cpu", &Record::cpu},
                               {"library", &Record::library},
                               {"tool", &Record::tool},
                               {"run", &Record::run}};

/// Whether a spreadsheet would compute the cell, were it not for any apostrophes in front.
bool like_formula(std::string_view text) {
  const std::size_t at = text.find_first_not_of("' \t\r\n");
  return at != std::string_view::npos && contains("=+-@", text.substr(at, 1));
}

std::string cell_of(const std::string& text) {
  std::string plain = like_formula(text) ? "'" + text : text;
  if (plain.find_first_of(",;\"\t\r\n") == std::string::npos) return plain;
  std::string cell = "\"";
  for (const char c : plain) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}
std::string cell_of(bool value) { return value ? "true" : "false"; }
std::string cell_of(Index value) { return std::to_string(value); }
std::string cell_of(double value) { return fmt::format("{}", value); }
template <class T>
std::string cell_of(const std::optional<T>& value) {
  return value ? cell_of(*value) : "";
}

/// Rows of cells, as RFC 4180 has them.
class Rows {
 public:
  explicit Rows(std::string_view text) : rest_(text) {
    // Where the decimal mark is a comma, spreadsheets put semicolons between the cells.
    const std::string_view head = trim(text).substr(0, trim(text).find_first_of("\r\n"));
    if (const std::size_t at = head.find_first_of(",;\t"); at != std::string_view::npos)
      separator_ = head[at];
  }

  /// The next row that is not blank; none at the end.
  std::vector<std::string> next() {
    while (!rest_.empty()) {
      line_ = next_line_;
      std::vector<std::string> cells = next_row();
      for (std::string& cell : cells) cell = std::string(trim(cell));
      if (!std::ranges::all_of(cells, &std::string::empty)) return cells;
    }
    return {};
  }

  [[nodiscard]] Index line() const { return line_; }
  [[nodiscard]] bool has_decimal_commas() const { return separator_ == ';'; }

 private:
  std::vector<std::string> next_row() {
    std::vector<std::string> cells(1);
    bool inside = false;
    while (!rest_.empty()) {
      const char c = rest_.front();
      rest_.remove_prefix(1);
      const bool ends_line = c == '\n' || (c == '\r' && !rest_.starts_with('\n'));
      if (ends_line) ++next_line_;
      if (c == '"' && inside && rest_.starts_with('"')) {
        cells.back() += c;
        rest_.remove_prefix(1);
      } else if (c == '"' && (inside || trim(cells.back()).empty())) {
        inside = !inside;
      } else if (ends_line && !inside) {
        break;
      } else if (c == separator_ && !inside) {
        cells.emplace_back();
      } else {
        cells.back() += c;
      }
    }
    if (inside) throw InputError(fmt::format("line {}: a quote is never closed", line_));
    return cells;
  }

  std::string_view rest_;
  char separator_ = ',';
  Index line_ = 0;
  Index next_line_ = 1;
};

/// Each overload returns whether the cell, which is not empty, holds a value of that type.
struct CellReader {
  const std::string& cell;
  bool decimal_comma;

  bool into(std::string& value) const {
    value = cell.starts_with('\'') && like_formula(cell) ? cell.substr(1) : cell;
    return true;
  }
  bool into(bool& value) const {
    value = lower(cell) == "true" || cell == "1";
    return value || lower(cell) == "false" || cell == "0";
  }
  bool into(std::optional<Index>& value) const { return (value = to_count(cell)).has_value(); }
  bool into(std::optional<double>& value) const {
    std::string number = cell;
    if (decimal_comma) std::ranges::replace(number, ',', '.');
    return (value = to_number(number)).has_value();
  }
  template <class Number>
  bool into(Number& value) const {
    std::optional<Number> read;
    if (into(read)) value = *read;
    return read.has_value();
  }
};

Record read_row(const std::vector<std::string>& names, const std::vector<std::string>& cells,
                bool decimal_commas) {
  if (cells.size() != names.size())
    throw InputError(fmt::format("it has {} cells, not {}", cells.size(), names.size()));
  Record record;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto* column = std::ranges::find(kColumns, names[i], &Column::name);
    if (column == std::end(kColumns) || (cells[i].empty() && !column->required)) continue;
    const CellReader reader = {cells[i], decimal_commas};
    if (!std::visit([&](auto field) { return reader.into(record.*field); }, column->field))
      throw InputError(fmt::format("{} cannot be {}", column->name, quoted(cells[i])));
  }
  return record;
}

}  // namespace

bool is_csv(std::string_view text) {
  text = trim(text);
  const std::string head = lower(text.substr(0, text.find_first_of("\r\n")));
  return head.find_first_of(",;\t") != std::string::npos &&
         (contains(head, "time_us") || contains(head, "gpus_per_node"));
}

Reading read_csv(std::string_view text) {
  Rows rows(text);
  std::vector<std::string> names = rows.next();
  for (std::string& name : names) name = lower(name);
  for (const Column& column : kColumns) {
    const auto count = std::ranges::count(names, column.name);
    if (count > 1 || (count == 0 && column.required))
      throw InputError(fmt::format("the table has {} columns named {}", count, column.name));
  }
  const auto format_at =
      static_cast<std::size_t>(std::ranges::find(names, kFormatColumn) - names.begin());
  Reading reading;
  for (auto cells = rows.next(); !cells.empty(); cells = rows.next()) {
    if (std::ranges::equal(cells, names, {}, lower)) continue;  // tables joined with cat
    if (format_at < std::min(names.size(), cells.size()) && to_count(cells[format_at]) > kFormat) {
      throw InputError(fmt::format("line {}: format version {} needs a later vrank", rows.line(),
                                   cells[format_at]));
    }
    try {
      reading.records.push_back(read_row(names, cells, rows.has_decimal_commas()));
    } catch (const InputError& error) {
      reading.notes.push_back(
          {rows.line(), fmt::format("this row cannot be read: {}", error.what()), true});
    }
  }
  return reading;
}

std::string to_csv(std::span<const Record> records) {
  std::string text;
  for (const Column& column : kColumns) text += fmt::format("{},", column.name);
  text += fmt::format("algbw,busbw,{}\n", kFormatColumn);
  const auto bandwidth = [](std::optional<double> value) {
    return value ? fmt::format("{:.6g}", *value) : "";
  };
  for (const Record& record : records) {
    for (const Column& column : kColumns) {
      const auto* count = std::get_if<Index Record::*>(&column.field);
      const bool unknown = count != nullptr && !column.required && record.**count == 0;
      if (!unknown)
        text += std::visit([&](auto field) { return cell_of(record.*field); }, column.field);
      text += ',';
    }
    text += fmt::format("{},{},{}\n",
                        bandwidth(latency::algorithm_bandwidth(record.bytes, record.time_us)),
                        bandwidth(bus_bandwidth(record)), kFormat);
  }
  return text;
}

}  // namespace vrank::report
