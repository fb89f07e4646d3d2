// The rows of `bench` as text, CSV and JSON.
#pragma once

#include <chrono>

#include <vrank/latency/table.hpp>

#include "job.hpp"

namespace vrank::cli {

enum class Format : std::uint8_t { kText, kCsv, kJson };

/// By the ending of the name.
std::optional<Format> format_of(std::string_view path);

/// Gets each row out as it comes, since a launcher's Ctrl-C or a crash leaves no later chance.
class BenchOutput {
 public:
  /// `format` is that of standard output.
  BenchOutput(const Job& job, const latency::Bench& bench, const latency::BenchOptions& options,
              Format format, std::optional<std::string> path);

  void add(const latency::Measurement& row);
  void finish(bool complete);

  [[nodiscard]] std::size_t rows() const { return rows_.size(); }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::string as(Format format) const;
  [[nodiscard]] const char* footer() const { return complete_ ? "" : "# stopped early\n"; }
  void save();

  const Job& job_;
  const latency::Bench& bench_;
  const latency::BenchOptions& options_;
  Format format_;
  std::optional<std::string> path_;
  latency::TextTable table_{*job_.problems[0], bench_, options_};
  std::vector<latency::Measurement> rows_;
  bool complete_ = false;
  Clock::time_point next_save_;
};

}  // namespace vrank::cli
