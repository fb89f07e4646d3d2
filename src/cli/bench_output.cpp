#include "bench_output.hpp"

#include <vrank/files/text_file.hpp>
#include <vrank/report/measurements.hpp>

#include "view.hpp"

namespace vrank::cli {
namespace {

using latency::Measurement;

void add_timing(Json& row, const std::string& prefix,
                const std::optional<latency::Timing>& timing) {
  const latency::Timing shown = timing.value_or(latency::Timing{});
  const auto add = [&](const char* key, std::optional<double> value) {
    row[prefix + key] = timing && value ? to_json(*value) : Json();
  };
  add("time_us", shown.time_us);
  add("p99_us", shown.p99_us);
  add("skew_us", shown.skew_us);
  add("launch_us", shown.launch_us);
  add("algbw", shown.algbw);
  add("busbw", shown.busbw);
  row[prefix + "wrong"] = shown.finding ? Json(shown.finding->wrong) : Json();
  row[prefix + "verdict"] = shown.finding ? Json(name_of(shown.finding->verdict)) : Json();
}

Json json_of(const Measurement& one, const problems::Summary& summary,
             const latency::BenchOptions& options) {
  const latency::Contender& contender = *one.contender;
  Json row = describe(summary, contender.name, contender.route);
  row.update({{"group_ranks", summary.group_ranks},
              {"processes", contender.hardware.processes},
              {"bytes", one.bytes}});
  add_timing(row, "", one.out_of_place);
  row["ratio"] = to_json(one.ratio);
  add_timing(row, "in_place_", one.in_place);
  const report::Record record = report::to_record(summary, contender, options);
  const auto stated = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  row.update({{"cache", options.cache()},
              {"order", stated(record.order)},
              {"accumulate", stated(record.accumulate)},
              {"divide", stated(record.divide)},
              {"shared_gpu", contender.hardware.shared_gpu},
              {"oversubscribed", contender.hardware.oversubscribed}});
  return row;
}

Json json_of(const latency::Contender& contender, const problems::Summary& summary,
             const latency::BenchOptions& options) {
  const latency::Hardware& hardware = contender.hardware;
  const report::Record record = report::to_record(summary, contender, options);
  Json setup = {{"cpu", hardware.cpu},
                {"cores", hardware.cores},
                {"gpu", hardware.gpu},
                {"cuda_runtime", hardware.cuda_runtime},
                {"cuda_driver", hardware.cuda_driver},
                {"library", hardware.library},
                {"nccl_version", record.nccl_version},
                {"nodes", record.nodes},
                {"gpus_per_node", record.gpus_per_node}};
  for (Json& value : setup) {
    if (value == 0 || value == Json("")) value = nullptr;
  }
  return setup;
}

Json as_json(const Job& job, const latency::Bench& bench, const latency::BenchOptions& options,
             std::span<const Measurement> rows, bool complete) {
  const problems::Summary& summary = job.problems[0]->summary();
  Json document = {{"format_version", report::kFormatVersion},
                   {"tool", bench.contenders()[0].hardware.tool},
                   {"complete", complete},
                   {"iterations", options.iterations},
                   {"warmup", options.warmup},
                   {"backends", Json::object()},
                   {"missing", describe(job.missing)},
                   {"rows", Json::array()}};
  for (const latency::Contender& contender : bench.contenders())
    document["backends"][std::string(contender.name)] = json_of(contender, summary, options);
  for (const Measurement& row : rows) document["rows"].push_back(json_of(row, summary, options));
  return document;
}

}  // namespace

std::optional<Format> format_of(std::string_view path) {
  if (path.ends_with(".json")) return Format::kJson;
  if (path.ends_with(".csv")) return Format::kCsv;
  if (path.ends_with(".txt") || path.ends_with(".log")) return Format::kText;
  return std::nullopt;
}

BenchOutput::BenchOutput(const Job& job, const latency::Bench& bench,
                         const latency::BenchOptions& options, Format format,
                         std::optional<std::string> path)
    : job_(job), bench_(bench), options_(options), format_(format), path_(std::move(path)) {
  if (format_ == Format::kText) print(table_.header());
}

void BenchOutput::add(const Measurement& row) {
  rows_.push_back(row);
  if (format_ == Format::kText) print(table_.row(row));
  if (Clock::now() >= next_save_) save();
}

void BenchOutput::finish(bool complete) {
  complete_ = complete;
  save();
  print(format_ == Format::kText ? std::string(footer()) : as(format_));
}

std::string BenchOutput::as(Format format) const {
  if (format == Format::kJson) return dump(as_json(job_, bench_, options_, rows_, complete_));
  if (format == Format::kCsv) {
    std::vector<report::Record> records;
    records.reserve(rows_.size());
    for (const Measurement& row : rows_)
      records.push_back(report::to_record(job_.problems[0]->summary(), row, options_));
    return report::to_csv(records);
  }
  std::string text = table_.header();
  for (const Measurement& row : rows_) text += table_.row(row);
  return text + footer();
}

void BenchOutput::save() {
  if (!path_ || rows_.empty()) return;
  const Clock::time_point start = Clock::now();
  files::write_text(*path_, as(*format_of(*path_)));
  // Saving takes a fifth of a long sweep's time, at most.
  next_save_ = start + 5 * (Clock::now() - start);
}

}  // namespace vrank::cli
