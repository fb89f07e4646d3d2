// The text that nccl-tests prints. Its header of columns says how to read the rows.
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>

#include "log_run.hpp"
#include "nccl_run.hpp"
#include "readers.hpp"

namespace vrank::report {
namespace {

/// The parts of a run, in their order. Any may be missing.
enum class Part : std::uint8_t { kNone, kVersion, kProgram, kSettings, kDevices, kTable, kFooter };

Words heading_words(std::string_view text) {
  text = trim(text);
  if (text.starts_with('#')) return words_of(text.substr(1));
  return text.starts_with("nThread ") || text.starts_with("Out of") ? words_of(text) : Words();
}

Part part_of(const Words& words) {
  if (words.size() < 3) return Part::kNone;
  if (words[0].ends_with("ccl-tests") && words[1] == "version") return Part::kVersion;
  if (words[0] == "Collective" && words[2] == "starting:") return Part::kProgram;
  if (words[0] == "nThread") return Part::kSettings;
  if (words[0] == "Rank" && std::ranges::count(words, "device") > 0) return Part::kDevices;
  if (words[2] == "type" && (words[0] == "size" || words[0] == "bytes")) return Part::kTable;
  return words[0] == "Out" && words[2] == "bounds" ? Part::kFooter : Part::kNone;
}

bool is_time(std::string_view column) { return column == "time" || column == "cputime"; }
bool is_not_finite(std::string_view word) { return word.ends_with("nan") || word == "inf"; }
bool is_value(std::string_view word) {
  if (word.ends_with('*')) word.remove_suffix(1);
  return to_number(word) || word == "N/A" || word == "-1" || is_not_finite(word);
}
/// Whether nccl-tests may pause after the word.
bool ends_part_of_row(std::string_view word) {
  constexpr std::string_view kWords[] = {"sum", "prod", "min",   "max",
                                         "avg", "half", "float", "double"};
  return is_value(word) || std::ranges::count(kWords, word) > 0;
}
bool starts_row(const Words& words) {
  return words.size() >= 3 && to_count(words[0]) && to_count(words[1]) && is_letter(words[2][0]) &&
         !is_value(words[2]);
}

class NcclLog final : public LogRun {
 public:
  explicit NcclLog(Index line) : run_{.line = line} {}

  [[nodiscard]] bool continues_with(std::string_view heading) const override {
    const Part part = part_of(heading_words(heading));
    return part > part_ || (part == part_ && part == Part::kDevices);
  }

  void take(const Line& line) override {
    const Words heading = heading_words(line.text);
    const Part part = part_of(heading);
    part_ = std::max(part_, part);
    if (part != Part::kNone) return take_heading(part, heading, line.text);
    if (const auto version = word_after(line.text, "NCCL version "); run_.nccl_version.empty())
      run_.nccl_version = version.substr(0, version.find('+'));
    if (failure_.empty() && contains(line.text, "Test ") && contains(line.text, " failure "))
      failure_ = fmt::format(" (line {}: {})", line.number, excerpt(line.text));
    if (heading.empty()) take_words(words_of(before_debug_output(line.text)), line);
  }

  Reading finish(const ReadOptions& options) override {
    drop_unfinished_row();
    Reading reading = run_.finish(options);
    std::ranges::move(notes_, std::back_inserter(reading.notes));
    if (part_ != Part::kFooter || run_.rows.empty()) {
      reading.notes.push_back({run_.line,
                               fmt::format("the run that starts here is cut short after {} rows{}",
                                           run_.rows.size(), failure_),
                               true});
    }
    return reading;
  }

 private:
  void take_heading(Part part, const Words& words, std::string_view text) {
    if (part == Part::kVersion) {
      run_.tests_version = words[2];
      if (const auto code = to_count(word_after(text, "ccl-library=")))
        run_.nccl_version = nccl_version_of(*code);
    } else if (part == Part::kProgram) {
      run_.program = words.back().substr(words.back().rfind('/') + 1);
    } else if (part == Part::kDevices) {
      const std::size_t bus_end = text.find("] ");
      run_.devices.push_back(
          {std::string(word_after(text, " on ")), std::string(word_after(text, " Group ")),
           std::string(bus_end == std::string_view::npos ? "" : trim(text.substr(bus_end + 1)))});
      hosts_.insert(run_.devices.back().host);
    } else if (part == Part::kTable) {
      take_columns(words);
    } else if (part == Part::kFooter) {
      drop_unfinished_row();
      run_.failed = contains(text, "FAILED");
    }
  }

  void take_columns(const Words& names) {
    const auto has = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
    run_.op_column = has("redop") || has("op");
    run_.root_column = has("root");
    run_.counts_wrong = has("#wrong");
    run_.cpu_time = has("cputime");
    stamped_ = has("timestamp");
    microseconds_ = names[0] == "bytes" ? 1000 : 1;  // the first releases printed milliseconds
    timing_columns_.assign(std::ranges::find_if(names, is_time), names.end());
    std::erase(timing_columns_, "timestamp");
  }

  /// Other output lands within a row, with no space before it: "-1node7:41:41 [0] NCCL INFO".
  std::string_view before_debug_output(std::string_view text) {
    text = text.substr(0, std::min(text.find('['), text.find("NCCL ")));
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) return text;
    const std::size_t start = text.find_last_of(" \t", colon) + 1;
    const std::string_view glued = text.substr(start, colon - start);
    if (trim(text.substr(0, start)).empty()) {
      hosts_.emplace(glued);
      return {};
    }
    // A host's name may start with digits, so known names come first. The longest value is last.
    constexpr std::size_t kLongestValue = 16;
    const std::size_t most = std::min(glued.size(), kLongestValue);
    for (std::size_t size = 0; size <= most; ++size) {
      if (hosts_.contains(glued.substr(size))) return text.substr(0, start + size);
    }
    for (std::size_t size = most; size > 0; --size) {
      if (size < glued.size() && is_letter(glued[size]) && ends_part_of_row(glued.substr(0, size)))
        return text.substr(0, start + size);
    }
    return starts_row(words_of(text)) || !resembles_row(words_of(text)) ? text.substr(0, start)
                                                                        : text;
  }

  void take_words(const Words& words, const Line& line) {
    if (words.empty()) return;
    if (part_ == Part::kTable && starts_row(words)) {
      drop_unfinished_row();
      row_line_ = line.number;
    } else if (row_.empty() || !is_value(words[0]) || !resembles_row(words)) {
      if (starts_row(words) ||
          (resembles_row(words) && (part_ == Part::kTable || words.size() > 6)))
        notes_.push_back(unread_row(line.number, excerpt(line.text)));
      return;
    }
    row_.insert(row_.end(), words.begin(), words.end());
    const bool has_op = run_.op_column && row_.size() > 3 && !is_value(row_[3]);
    const std::size_t timings_at = 3 + has_op + run_.root_column;
    const std::size_t needed = timings_at + timing_columns_.size();
    if (row_.size() < needed) return;
    if ((row_.size() > needed && !stamped_) || !add_row(has_op, timings_at))
      notes_.push_back(unread_row(row_line_, row_excerpt()));
    row_.clear();
  }

  bool add_row(bool has_op, std::size_t timings_at) {
    if (run_.root_column && !is_value(row_[timings_at - 1])) return false;
    std::vector<NcclTiming> timings;
    for (std::size_t i = 0; i < timing_columns_.size(); ++i) {
      const std::string& column = timing_columns_[i];
      std::string_view word = row_[timings_at + i];
      if (word.ends_with('*')) word.remove_suffix(1);  // as RCCL's tests mark an error
      const std::optional<double> value = to_number(word);
      if (!is_value(word) || (is_time(column) && !value)) return false;
      if (is_time(column)) timings.push_back({.time_us = *value * microseconds_});
      NcclTiming& timing = timings.back();
      if (column == "algbw") timing.algbw = value.value_or(0);
      if (column == "busbw") timing.busbw = value.value_or(0);
      if (column == "i_p99") timing.p99_us = value;
      if (column == "#wrong" || column == "error" || column == "res")
        timing.wrong = is_not_finite(word) ? std::numeric_limits<double>::infinity() : value;
    }
    if (timings.empty()) return false;
    run_.rows.push_back({.bytes = *to_count(row_[0]),
                         .count = *to_count(row_[1]),
                         .dtype = row_[2],
                         .op = has_op ? row_[3] : "",
                         .has_root = run_.root_column && row_[timings_at - 1] != "-1",
                         .out_of_place = timings[0]});
    if (timings.size() > 1) run_.rows.back().in_place = timings[1];
    return true;
  }

  void drop_unfinished_row() {
    if (!row_.empty()) notes_.push_back(unread_row(row_line_, "it breaks off: " + row_excerpt()));
    row_.clear();
  }

  [[nodiscard]] std::string row_excerpt() const {
    std::string text;
    for (const std::string& word : row_) text += word + ' ';
    return excerpt(text);
  }

  NcclRun run_;
  Part part_ = Part::kNone;
  std::vector<Note> notes_;
  std::string failure_;
  std::set<std::string, std::less<>> hosts_;

  std::vector<std::string> timing_columns_;  // from the first time on
  double microseconds_ = 1;                  // in the unit of time
  bool stamped_ = false;

  std::vector<std::string> row_;  // its words so far
  Index row_line_ = 0;
};

}  // namespace

std::unique_ptr<LogRun> open_nccl_run(const Line& line) {
  const Part part = part_of(heading_words(line.text));
  if (part == Part::kNone || part == Part::kFooter) return nullptr;
  return std::make_unique<NcclLog>(line.number);
}

}  // namespace vrank::report
