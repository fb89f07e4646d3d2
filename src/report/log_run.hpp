// One run of a benchmark in a log.
#pragma once

#include <memory>

#include <vrank/report/records.hpp>

#include "lines.hpp"
#include "text.hpp"

namespace vrank::report {

class LogRun {
 public:
  virtual ~LogRun() = default;

  /// Whether a line that could open a run is, after the lines so far, a part of this one.
  [[nodiscard]] virtual bool continues_with(std::string_view heading) const = 0;

  virtual void take(const Line& line) = 0;
  virtual Reading finish(const ReadOptions& options) = 0;
};

/// Null unless the line could open a run of that benchmark. The line is not yet taken.
std::unique_ptr<LogRun> open_nccl_run(const Line& line);
std::unique_ptr<LogRun> open_osu_run(const Line& line);

/// Whether a line that no reader takes may have been a row, and so must be named.
bool resembles_row(const Words& words);

}  // namespace vrank::report
