// The text that the OSU micro-benchmarks print.
#include <fmt/format.h>

#include <algorithm>

#include <vrank/problems/problem.hpp>

#include "log_run.hpp"
#include "names.hpp"
#include "readers.hpp"

namespace vrank::report {
namespace {

bool is_title(std::string_view text) { return trim(text).starts_with("# OSU "); }
bool is_header(std::string_view text) {
  text = trim(text);
  return (text.starts_with("# Size") || text.starts_with("# Avg Lat") ||
          text.starts_with("# Overall(")) &&
         (contains(text, "(us)") || contains(text, "MB/s"));
}

/// Names have spaces in them, and end in a unit or a known word.
std::vector<std::string> columns_of(std::string_view header) {
  std::vector<std::string> names(1);
  for (const std::string_view word : words_of(trim(header).substr(1))) {
    names.back() += word;
    if (word.ends_with(')') || word.ends_with("/s") || word == "Size" || word == "Iterations" ||
        word == "Validation")
      names.emplace_back();
  }
  if (names.back().empty()) names.pop_back();
  return names;
}

class OsuLog final : public LogRun {
 public:
  explicit OsuLog(Index line) : line_(line) {
    common_.backend = "mpi";
    common_.tool = "OSU";
  }

  /// A run has a table for each dtype.
  [[nodiscard]] bool continues_with(std::string_view heading) const override {
    return is_header(heading) && columns_.empty();
  }

  void take(const Line& line) override {
    if (is_title(line.text)) return take_title(words_of(line.text), line.text);
    if (is_header(line.text)) return take_header(line);
    if (const std::string_view type = word_after(line.text, "# Datatype: MPI_"); !type.empty()) {
      common_.dtype = lower(type.substr(0, type.find('.')));
      columns_.clear();
    }
    const Words words = words_of(line.text);
    if (words.empty() || (!columns_.empty() && !time_at_)) return;
    if (!add_row(words, line.ended) && resembles_row(words))
      reading_.notes.push_back(unread_row(line.number, excerpt(line.text)));
  }

  Reading finish(const ReadOptions& options) override {
    const auto note = [&](const std::string& text) { reading_.notes.push_back({line_, text}); };
    if (reading_.records.empty()) {
      if (reading_.notes.empty())
        reading_.notes.push_back(
            {line_, "the run that starts here is cut short after 0 rows", true});
      return std::move(reading_);
    }
    const std::string collective =
        common_.collective.empty() ? options.collective : common_.collective;
    if (collective.empty()) note("this run has no title; say what it is of with --collective");
    if (options.ranks == 0 && osu_counts_one_block(collective)) {
      note(fmt::format(
          "sizes stay those of one rank's block, as OSU has them; {} makes them the whole",
          options.ranks_option));
    } else if (options.ranks == 0 && problems::kind_named(collective)) {
      note(fmt::format("OSU does not give the number of ranks; give it with {}",
                       options.ranks_option));
    }
    for (Record& record : reading_.records) {
      record.collective = collective;
      place_ranks(record, options);
    }
    return std::move(reading_);
  }

 private:
  void take_title(const Words& words, std::string_view text) {
    const bool versioned = words.back().size() > 1 && words.back()[0] == 'v';
    const std::string title = lower(text.substr(0, text.find(" Test")));
    if (versioned) common_.tool = fmt::format("OSU {}", words.back().substr(1));
    if (words.size() > 2) common_.library = words[2];
    if (contains(common_.library, "CCL")) common_.backend = "nccl";
    common_.collective = collective_in(title);
    if (common_.collective.empty()) common_.collective = "point-to-point";
    if (contains(title, "neighborhood")) common_.collective.insert(0, "neighborhood-");
    for (const char* variant : {"non-blocking", "persistent"}) {
      if (contains(title, variant)) common_.route = variant;
    }
  }

  void take_header(const Line& line) {
    columns_ = columns_of(line.text);
    time_at_ = find("PureComm");
    if (!time_at_) time_at_ = find("Latency");
    if (!time_at_)
      reading_.notes.push_back({line.number, "this table is left out: it has no latencies"});
  }

  [[nodiscard]] std::optional<std::size_t> find(std::string_view part) const {
    const auto found = std::ranges::find_if(
        columns_, [&](const std::string& name) { return contains(name, part); });
    if (found == columns_.end()) return std::nullopt;
    return found - columns_.begin();
  }

  bool add_row(const Words& words, bool ended) {
    if (words.size() != columns_.size()) return false;
    const std::string_view time = words[*time_at_];
    // A time has two decimals. With fewer, the file stops within it.
    const std::size_t point = time.find('.');
    if (!ended && (point == std::string_view::npos || time.size() - point < 3)) return false;
    const auto bytes = columns_[0] == "Size" ? to_count(words[0]) : 0;
    if (!bytes || !to_number(time)) return false;
    Record& record = reading_.records.emplace_back(common_);
    record.bytes = *bytes;
    record.time_us = *to_number(time);
    if (const auto at = find("P99Tail")) record.p99_us = to_number(words[*at]);
    if (const auto at = find("Validation")) record.wrong = words[*at].starts_with('F') ? 1 : 0;
    return true;
  }

  Index line_;
  Record common_;
  Reading reading_;
  std::vector<std::string> columns_;
  std::optional<std::size_t> time_at_;
};

}  // namespace

std::unique_ptr<LogRun> open_osu_run(const Line& line) {
  if (!is_title(line.text) && !is_header(line.text)) return nullptr;
  return std::make_unique<OsuLog>(line.number);
}

}  // namespace vrank::report
