// Measurements are read or refused; those that are read survive CSV, and make a page.
#include <vrank/report/report.hpp>

#include "target.hpp"

namespace vrank::fuzzing {

void fuzz(std::string_view input) {
  const report::ReadOptions options =
      input.size() % 2 == 0 ? report::ReadOptions{} : report::ReadOptions{"all-reduce", 8, 2};
  const report::Report report = report::make_report({{as_file(input)}, options});
  report::summarise(report);
  report::to_html(report);
  report::to_json(report);
  try {
    const report::Reading again = report::parse_records(report::to_csv(report.records), "x.csv");
    require(again.records.size() == report.records.size(), "each record is read back");
  } catch (const InputError& error) {
    throw std::logic_error(std::string("vrank refuses its own CSV: ") + error.what());
  }
}

}  // namespace vrank::fuzzing
