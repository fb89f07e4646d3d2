#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <vrank/error.hpp>
#include <vrank/latency/conventions.hpp>

#include "columns.hpp"
#include "readers.hpp"
#include "text.hpp"

namespace vrank::report {
namespace {

constexpr std::string_view kFormatColumn = "format_version";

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

bool names_columns(std::string_view line) {
  std::string cells = fmt::format(",{},", lower(line));
  std::erase_if(cells, [](char c) { return c == ' ' || c == '"'; });
  std::ranges::replace_if(cells, [](char c) { return c == ';' || c == '\t'; }, ',');
  return contains(cells, ",time_us,") || contains(cells, ",bytes,");
}

/// The text from the line that names the columns, which a title may precede; or none.
std::string_view from_header(std::string_view text) {
  constexpr int kMostLinesAbove = 16;
  for (int line = 0; line <= kMostLinesAbove && !text.empty(); ++line) {
    const std::string_view head = text.substr(0, text.find_first_of("\r\n"));
    if (names_columns(head)) return text;
    text.remove_prefix(std::min(head.size() + 1, text.size()));
  }
  return {};
}

/// Rows of cells, as RFC 4180 has them.
class Rows {
 public:
  Rows(std::string_view text, Index first_line) : rest_(text), next_line_(first_line) {
    // Where the decimal mark is a comma, spreadsheets put semicolons between the cells.
    const std::string_view head = text.substr(0, text.find_first_of("\r\n"));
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
    bool blank = true;  // the cell so far
    while (!rest_.empty()) {
      const char c = rest_.front();
      rest_.remove_prefix(1);
      const bool ends_line = c == '\n' || (c == '\r' && !rest_.starts_with('\n'));
      if (ends_line) ++next_line_;
      if (c == '"' && inside && rest_.starts_with('"')) {
        cells.back() += c;
        rest_.remove_prefix(1);
      } else if (c == '"' && (inside || blank)) {
        inside = !inside;
      } else if (ends_line && !inside) {
        break;
      } else if (c == separator_ && !inside) {
        cells.emplace_back();
      } else {
        cells.back() += c;
      }
      blank = cells.back().empty() || (blank && c == ' ');
    }
    if (inside) throw InputError(fmt::format("line {}: a quote is never closed", line_));
    return cells;
  }

  std::string_view rest_;
  char separator_ = ',';
  Index line_ = 0;
  Index next_line_;
};

Record read_row(const std::vector<std::string>& names, std::vector<std::string> cells,
                bool decimal_commas) {
  if (cells.size() != names.size())
    throw InputError(fmt::format("it has {} cells, not {}", cells.size(), names.size()));
  Record record;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Column* column = find_column(names[i]);
    if (column == nullptr) continue;
    std::string& cell = cells[i];
    if (cell.starts_with('\'') && like_formula(cell)) cell.erase(0, 1);
    if (decimal_commas && !column->holds_text()) std::ranges::replace(cell, ',', '.');
    column->set(record, cell);
  }
  // An empty cell in that column, though, may stand for nodes that differ.
  if (std::ranges::count(names, "gpus_per_node") == 0) spread_ranks(record);
  return record;
}

}  // namespace

bool is_csv(std::string_view text) { return !from_header(text).empty(); }

Reading read_csv(std::string_view text) {
  const std::string_view table = from_header(text);
  Rows rows(table, std::count(text.begin(), table.begin(), '\n') + 1);
  std::vector<std::string> names = rows.next();
  for (std::string& name : names) name = lower(name);
  for (const Column& column : columns()) {
    const auto count = std::ranges::count(names, column.name);
    if (count > 1 || (count == 0 && column.required))
      throw InputError(fmt::format("the table has {} columns named {}", count, column.name));
  }
  const auto format_at =
      static_cast<std::size_t>(std::ranges::find(names, kFormatColumn) - names.begin());
  Reading reading;
  for (auto cells = rows.next(); !cells.empty(); cells = rows.next()) {
    if (std::ranges::equal(cells, names, {}, lower)) continue;  // tables joined with cat
    if (cells.size() == names.size() && format_at < cells.size()) check_format(cells[format_at]);
    try {
      reading.records.push_back(read_row(names, cells, rows.has_decimal_commas()));
    } catch (const InputError& error) {
      reading.notes.push_back(unread_row(rows.line(), error.what()));
    }
  }
  return reading;
}

std::string to_csv(std::span<const Record> records) {
  std::string text;
  for (const Column& column : columns()) text += fmt::format("{},", column.name);
  text += fmt::format("algbw,busbw,{}\n", kFormatColumn);
  const auto bandwidth = [](std::optional<double> value) {
    return value && std::isfinite(*value) ? fmt::format("{:.6g}", *value) : "";
  };
  for (const Record& record : records) {
    for (const Column& column : columns()) {
      if (!column.absent(record))
        text += std::visit([&](auto field) { return cell_of(record.*field); }, column.field);
      text += ',';
    }
    text += fmt::format("{},{},{}\n",
                        bandwidth(latency::algorithm_bandwidth(record.bytes, record.time_us)),
                        bandwidth(bus_bandwidth(record)), kFormatVersion);
  }
  return text;
}

}  // namespace vrank::report
