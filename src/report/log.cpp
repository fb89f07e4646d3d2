// Deals the lines of a log out to its runs.
#include <algorithm>
#include <map>

#include <vrank/error.hpp>

#include "log_run.hpp"
#include "readers.hpp"

namespace vrank::report {

bool resembles_row(const Words& words) {
  const auto numbers = std::ranges::count_if(
      words, [](std::string_view word) { return to_number(word).has_value(); });
  const auto decimals = std::ranges::count_if(
      words, [](std::string_view word) { return contains(word, ".") && to_number(word); });
  if (words.empty() || words[0].starts_with('#')) return false;
  if (words.size() == 2 && decimals == 1) return true;
  return (decimals >= 3 || is_digit(words[0][0])) && 2 * numbers >= std::ssize(words);
}

Reading read_log(std::string_view text, const ReadOptions& options) {
  Reading reading;
  std::vector<std::unique_ptr<LogRun>> runs;
  // Processes that each run a benchmark of their own mix their lines.
  std::map<std::string, LogRun*, std::less<>> by_writer;
  for_each_line(text, [&](const Line& line) {
    const auto own = by_writer.find(line.writer);
    LogRun* run = own != by_writer.end() ? own->second : runs.empty() ? nullptr : runs.back().get();
    auto opened = open_nccl_run(line);
    if (!opened) opened = open_osu_run(line);
    if (opened && (run == nullptr || !run->continues_with(line.text)))
      run = by_writer[std::string(line.writer)] = runs.emplace_back(std::move(opened)).get();
    if (run != nullptr) return run->take(line);
    if (const Words words = words_of(line.text); words.size() > 1 && resembles_row(words))
      reading.notes.push_back(unread_row(line.number, "no header precedes " + excerpt(line.text)));
  });
  if (runs.empty()) {
    throw InputError(
        "this is no log of nccl-tests or OSU, no table with the columns bytes and time_us, and no "
        "JSON or CSV from `vrank bench --output`");
  }
  for (const auto& run : runs) {
    Reading part = run->finish(options);
    ++reading.runs;
    for (Record& record : part.records) record.run = reading.runs;
    std::ranges::move(part.records, std::back_inserter(reading.records));
    std::ranges::move(part.notes, std::back_inserter(reading.notes));
  }
  std::ranges::stable_sort(reading.notes, {}, &Note::line);
  return reading;
}

}  // namespace vrank::report
