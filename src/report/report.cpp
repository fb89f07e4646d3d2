#include <vrank/report/report.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <vrank/error.hpp>

#include "series.hpp"
#include "text.hpp"

namespace vrank::report {
namespace {

namespace fs = std::filesystem;

bool same_file(const std::string& one, const std::string& other) {
  std::error_code ignored;
  return one == other || fs::equivalent(one, other, ignored);
}

/// A file's stem, or its whole path where another file has that stem too.
std::string system_of(const std::string& file, const std::vector<std::string>& all) {
  const fs::path stem = fs::path(file).stem();
  const bool shared = std::ranges::any_of(all, [&](const std::string& other) {
    return fs::path(other).stem() == stem && !same_file(file, other);
  });
  return shared ? file : stem.string();
}

bool goes_by(const Record& record, const std::string& name) {
  return record.system == name || record.backend == name ||
         record.backend + "/" + record.route == name;
}

std::string with_notes(std::string message, const Report& report) {
  constexpr std::size_t kMostShown = 20;
  for (std::size_t i = 0; i < std::min(report.notes.size(), kMostShown); ++i)
    message += "\n  " + report.notes[i];
  return message;
}

struct Sides {
  std::vector<Record> baseline;
  std::vector<Record> others;
  bool whole = true;  ///< no row or run was lost
};

/// A file that is there but is of no use costs only its own rows.
Reading read_file(const std::string& file, const ReadOptions& options, Report& report) {
  try {
    Reading reading = read_records(file, options);
    for (const Note& note : reading.notes) report.notes.push_back(note.message(file));
    if (reading.records.empty() && reading.notes.empty())
      report.notes.push_back(Note{0, "it has no rows"}.message(file));
    return reading;
  } catch (const InputError& error) {
    if (std::error_code ignored; !fs::exists(file, ignored)) throw;
    report.notes.push_back(printable(error.what()));
    return {};
  }
}

/// Which file first had each size of each subject.
using Owners = std::map<std::pair<Subject, Index>, std::string>;

/// The systems with a row that would pass for a repeat of one in an earlier file.
std::set<std::string> find_namesakes(const Reading& reading, const std::string& file,
                                     Owners& owners) {
  std::set<std::string> systems;
  for (const Record& record : reading.records) {
    const auto owner = owners.try_emplace({subject_of(record), record.bytes}, file).first;
    if (!same_file(owner->second, file)) systems.insert(record.system);
  }
  return systems;
}

Sides read_files(const ReportRequest& request, Report& report) {
  const std::string baseline = request.baseline.value_or("");
  const auto is_baseline = [&](const std::string& file) { return same_file(file, baseline); };
  std::error_code ignored;
  const bool from_file = fs::exists(baseline, ignored) && !fs::is_directory(baseline, ignored);
  std::vector<std::string> files = request.files;
  if (from_file && std::ranges::none_of(files, is_baseline)) files.push_back(baseline);
  const bool against_itself = std::ranges::all_of(files, is_baseline);

  Sides sides;
  Owners owners;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string& file = files[i];
    const bool baseline_file = is_baseline(file);
    ReadOptions options = request.options;
    if (options.system.empty()) options.system = system_of(file, files);
    Reading reading = read_file(file, options, report);
    if (reading.records.empty() || std::ranges::any_of(reading.notes, &Note::loses_data))
      sides.whole = false;
    const auto namesakes =
        baseline_file ? std::set<std::string>() : find_namesakes(reading, file, owners);
    const bool listed = i < request.files.size();
    if (listed) report.runs += reading.runs;
    for (Record& record : reading.records) {
      const bool chosen = from_file ? baseline_file : request.baseline && goes_by(record, baseline);
      if (!chosen && namesakes.contains(record.system))
        record.system = qualified(record.system, file);
      if (listed) report.records.push_back(record);
      if (chosen) sides.baseline.push_back(record);
      if (!chosen || against_itself) sides.others.push_back(record);
    }
  }
  if (report.records.empty()) throw InputError(with_notes("there are no rows to report", report));
  if (request.baseline && sides.baseline.empty()) {
    throw InputError(with_notes(
        fmt::format("--baseline: {} is no file with rows, and no system, backend or backend/route "
                    "of the rows given",
                    excerpt(baseline)),
        report));
  }
  return sides;
}

}  // namespace

Report make_report(const ReportRequest& request) {
  if (request.fail_above && !request.baseline) throw InputError("--fail-above needs --baseline");
  if (request.fail_above.value_or(0) < 0) throw InputError("--fail-above cannot be negative");
  if (request.options.nodes > request.options.ranks)
    throw InputError("--nodes needs --ranks, and no more nodes than ranks");
  Report report;
  const Sides sides = read_files(request, report);
  add_series(sides.baseline, true, report.series);
  add_series(sides.others, false, report.series);
  name_series(report.series);
  report.ratios = compare(report.series);
  if (request.baseline && report.ratios.empty())
    report.notes.emplace_back("the baseline has no collective and size in common with the rest");
  if (!request.fail_above) return report;
  report.gate = judge(report, *request.fail_above, sides.whole);
  if (report.gate->compared == 0) {
    std::string message = "nothing was compared";
    if (!report.ratios.empty()) {
      const Ratio& closest = report.ratios[0];
      message += ": the runs differ, with " + conflict(report.series[closest.series].records[0],
                                                       report.series[closest.baseline].records[0]);
    }
    throw InputError(with_notes(message, report));
  }
  return report;
}

}  // namespace vrank::report
