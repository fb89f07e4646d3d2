// The JSON of vrank and of nccl-tests. The only file here that sees the JSON library.
#include <nlohmann/json.hpp>

#include <fmt/format.h>

#include <algorithm>

#include <vrank/error.hpp>
#include <vrank/report/report.hpp>

#include "columns.hpp"
#include "nccl_run.hpp"
#include "readers.hpp"
#include "text.hpp"

namespace vrank::report {
namespace {

using Json = nlohmann::json;

/// As much of a file as is whole: one that a crash has cut short still has its first rows.
struct Document {
  explicit Document(std::string_view text) {
    try {
      const Json emptied =
          Json::parse(text, [&](int depth, Json::parse_event_t event, Json& parsed) {
            return keep(depth, event, parsed);
          });
    } catch (const Json::parse_error& error) {
      broken_at = 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
    } catch (const Json::out_of_range&) {
      throw InputError("the JSON has a number that is too large");
    }
  }

  Json head = Json::object();  ///< its list of rows is empty
  std::vector<Json> rows;
  Index broken_at = 0;  ///< the line, if there is one

 private:
  bool keep(int depth, Json::parse_event_t event, Json& parsed) {
    using Event = Json::parse_event_t;
    constexpr int kMostDepth = 32;
    if (depth > kMostDepth) throw InputError("the JSON is nested too deeply");
    if (depth == 1 && event == Event::key) head[key_ = parsed.get<std::string>()] = nullptr;
    if (event == Event::key || event == Event::object_start || event == Event::array_start)
      return true;
    if (depth == 1) head[key_] = parsed;
    if (depth != 2 || (key_ != "rows" && key_ != "results")) return true;
    rows.push_back(parsed);
    return false;
  }

  std::string key_;
};

/// Null unless `object` has that key.
const Json& at(const Json& object, std::string_view key) {
  static const Json null;
  const auto found = object.find(std::string(key));
  return found == object.end() ? null : *found;
}

std::string text_of(const Json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}
std::string text_at(const Json& object, std::string_view key) { return text_of(at(object, key)); }

template <class Number>
Number required(const std::optional<Number>& number, std::string_view key) {
  if (!number) throw InputError(fmt::format("it has no number for {}", key));
  return *number;
}

template <class Take>
void for_each_row(const Document& document, std::vector<Note>& notes, Take take) {
  for (std::size_t i = 0; i < document.rows.size(); ++i) {
    try {
      take(document.rows[i]);
    } catch (const InputError& error) {
      notes.push_back({0, fmt::format("row {} cannot be read: {}", i + 1, error.what()), true});
    }
  }
}

Reading read_own(const Document& document) {
  check_format(text_at(document.head, "format_version"));
  Reading reading;
  for_each_row(document, reading.notes, [&](const Json& row) {
    if (!row.contains("backend")) throw InputError("it has no backend, so it is no measurement");
    const Json& backend = at(at(document.head, "backends"), text_at(row, "backend"));
    Record record;
    record.collective = text_at(row, "problem");
    record.tool = text_at(document.head, "tool");
    for (const Column& column : columns()) {
      const bool on_mesh = column.name == "ranks" && row.contains("group_ranks");
      const std::string_view key = on_mesh ? "group_ranks" : column.name;
      column.set(record, text_at(at(row, key).is_null() && !column.required ? backend : row, key));
    }
    // Ranks that share a process have no link between them.
    const auto processes = to_count(text_at(row, "processes"));
    if (!record.route.empty() && processes && processes < to_count(text_at(row, "ranks")))
      record.nodes = record.gpus_per_node = 0;
    reading.records.push_back(record);
  });
  if (at(document.head, "complete") == false)
    reading.notes.push_back({0, "the benchmark was stopped before its last size", true});
  return reading;
}

NcclTiming read_timing(const Json& row, const std::string& key) {
  const Json& timing = at(row, key);
  const char* time = timing.contains("cpu_time") ? "cpu_time" : "time";
  return {required(to_number(text_at(timing, time)), key),
          to_number(text_at(timing, "alg_bw")).value_or(0),
          to_number(text_at(timing, "bus_bw")).value_or(0), to_number(text_at(timing, "nwrong")),
          to_number(text_at(at(row, key + "_per_iter"), "p99_us"))};
}

Reading read_nccl_tests(const Document& document, const ReadOptions& options) {
  const Json& config = at(document.head, "config");
  NcclRun run;
  if (const Json& arguments = at(document.head, "args"); arguments.is_array() && !arguments.empty())
    run.program = text_of(arguments[0]);
  run.program.erase(0, run.program.rfind('/') + 1);
  if (const auto code = to_count(text_at(document.head, "nccl_version")))
    run.nccl_version = nccl_version_of(*code);
  for (const Json& device : at(config, "devices")) {
    run.devices.push_back(
        {text_at(device, "hostname"), text_at(device, "group"), text_at(device, "device_info")});
  }
  for (const char* key : {"nthreads", "ngpus"})
    run.ranks_a_device *= std::clamp<Index>(to_count(text_at(config, key)).value_or(1), 1, 1024);
  const Json& verdict = at(document.head, "out_of_bounds");
  run.failed = to_count(text_at(verdict, "count")) > 0;

  std::vector<Note> notes;
  for_each_row(document, notes, [&](const Json& row) {
    run.cpu_time = at(row, "out_of_place").contains("cpu_time");
    NcclRow read = {.bytes = required(to_count(text_at(row, "size")), "size"),
                    .count = to_count(text_at(row, "count")).value_or(0),
                    .dtype = text_at(row, "type"),
                    .op = text_at(row, "redop"),
                    .has_root = to_count(trim(text_at(row, "root"))).has_value(),
                    .out_of_place = read_timing(row, "out_of_place")};
    if (!at(row, "in_place").is_null()) read.in_place = read_timing(row, "in_place");
    run.rows.push_back(read);
  });
  if (verdict.is_null() && document.broken_at == 0)
    notes.push_back({0, fmt::format("the run is cut short after {} rows", run.rows.size()), true});
  Reading reading = run.finish(options);
  for (Record& record : reading.records) record.run = 1;
  std::ranges::move(notes, std::back_inserter(reading.notes));
  return reading;
}

template <class T>
Json value_of(const T& value) {
  return value;
}
template <class T>
Json value_of(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json describe(const Record& record) {
  Json row = {{"busbw", value_of(bus_bandwidth(record))}};
  for (const Column& column : columns()) {
    row[std::string(column.name)] =
        column.absent(record)
            ? Json()
            : std::visit([&](auto field) { return value_of(record.*field); }, column.field);
  }
  return row;
}

Json describe(const Report& report, const std::vector<Ratio>& ratios) {
  Json all = Json::array();
  for (const Ratio& ratio : ratios) {
    all.push_back({{"series", report.series[ratio.series].full_name},
                   {"bytes", ratio.bytes},
                   {"in_place", ratio.in_place},
                   {"time_us", ratio.time_us},
                   {"baseline_us", ratio.baseline_us},
                   {"ratio", ratio.value()}});
  }
  return all;
}

Json describe(const Report& report, const Gate& gate) {
  return {{"ok", gate.outcome == Outcome::kPassed},
          {"percent", gate.percent},
          {"compared", gate.compared},
          {"slower", describe(report, gate.slower)},
          {"wrong", gate.wrong},
          {"not_in_baseline", gate.not_in_baseline},
          {"only_in_baseline", gate.only_in_baseline},
          {"stop_early", gate.stop_early}};
}

}  // namespace

Reading read_json(std::string_view text, const ReadOptions& options) {
  const Document document(text);
  const bool own = document.head.contains("rows");
  if (!own && !document.head.contains("results") && !document.head.contains("args")) {
    throw InputError(document.broken_at > 0
                         ? fmt::format("the JSON breaks off at line {}", document.broken_at)
                         : "this JSON is neither from `vrank bench` nor from nccl-tests");
  }
  Reading reading = own ? read_own(document) : read_nccl_tests(document, options);
  if (document.broken_at > 0) {
    reading.notes.push_back(
        {document.broken_at,
         fmt::format("the JSON breaks off here, after {} rows", document.rows.size()), true});
  }
  return reading;
}

std::string to_json(const Report& report) {
  Json rows = Json::array();
  for (const Record& record : report.records) rows.push_back(describe(record));
  const Json document = {{"format_version", kFormatVersion},
                         {"runs", report.runs},
                         {"rows", rows},
                         {"ratios", describe(report, report.ratios)},
                         {"notes", report.notes},
                         {"gate", report.gate ? describe(report, *report.gate) : Json()}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace vrank::report
