#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <set>
#include <tuple>

#include <vrank/problems/agreement.hpp>

#include "traps.hpp"

namespace vrank::doctor {
namespace {

/// One rank's outcome of one trial. Plain bytes, to be sent.
struct Record {
  int trap = 0;
  int ranks = 0;
  int trial = 0;
  int rank = 0;
  std::optional<Departure> departure;
  std::array<char, 32> call = {};

  [[nodiscard]] auto key() const { return std::tuple(trap, ranks, trial); }
};

/// Rank 0 records every trial, and the others those that fail.
void run_traps(packed::Engine& engine, real::Communicator& library, ExtremeOfCType* c_types,
               std::vector<Record>& records) {
  TrialRunner runner(engine, library, c_types);
  const std::vector<Trap> traps = traps_for(library.processes());
  for (int trap = 0; trap < std::ssize(traps); ++trap) {
    for (int number = 0; number < std::ssize(traps[trap].trials); ++number) {
      const Trial& trial = traps[trap].trials[number];
      if (!runner.can_run(trial)) continue;
      Record record = {trap, library.processes(), number, library.process()};
      try {
        record.departure = runner.run(trial);
      } catch (const BackendError& error) {
        throw BackendError(fmt::format("in the trap {}: {}", traps[trap].name, error.what()));
      }
      std::vector<std::string> calls = library.take_calls();
      calls.emplace_back(trial.c_type ? "MPI_Allreduce" : "a call for other ranks");
      calls.front().copy(record.call.data(), record.call.size() - 1);
      if (record.departure || record.rank == 0) records.push_back(record);
    }
  }
}

std::vector<Record> share(real::HostCommunicator& world, const std::vector<Record>& own) {
  static_assert(std::is_trivially_copyable_v<Record>);
  std::vector<Record> all;
  for (const std::string& bytes :
       world.share({reinterpret_cast<const char*>(own.data()), own.size() * sizeof(Record)})) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Record))
      std::memcpy(&all.emplace_back(), &bytes[at], sizeof(Record));
  }
  std::ranges::stable_sort(all, {}, &Record::key);
  return all;
}

Finding describe(const Trap& trap, const Record& record) {
  const Trial& trial = trap.trials[record.trial];
  const Departure& departure = *record.departure;
  Finding finding = {.name = trap.name,
                     .severity = trap.severity,
                     .why = trap.why,
                     .call = record.call.data(),
                     .op = trial.op,
                     .dtype = trial.dtype,
                     .type = trial.type(),
                     .ranks = record.ranks,
                     .count = trial.count,
                     .in_place = trial.in_place,
                     .rank = record.rank,
                     .index = departure.index,
                     .wrong = departure.wrong,
                     .elements = departure.elements,
                     .expected = departure.expected,
                     .got = departure.got};
  if (departure.place != Departure::kResult) {
    finding.severity = Severity::kBug;
    finding.why = departure.place == Departure::kInput
                      ? "The library has written to its input, at that index."
                      : "The library has written outside its result, at that index.";
    return finding;
  }
  if (trap.severity == Severity::kOpen && !is_float(trial.dtype) &&
      departure.wrong < departure.elements) {
    finding.severity = Severity::kBug;
    finding.why =
        "The result may be open, but the same integers give different ones within one buffer.";
  }
  const int given = trial.op.empty()            ? 0
                    : trial.kind == Kind::kScan ? record.rank + 1
                                                : record.ranks;
  for (int rank = 0; rank < given; ++rank)
    finding.input.push_back(trial.input(rank, record.ranks, departure.column));
  return finding;
}

/// One finding a trap: of the gravest failures, the first on the fewest ranks.
void summarise(const std::vector<Record>& records, Examination& examination) {
  std::map<int, std::vector<Trap>> traps = {{1, traps_for(1)}};
  for (const Record& record : records) {
    if (!traps.contains(record.ranks)) traps[record.ranks] = traps_for(record.ranks);
  }
  for (int trap = 0; trap < std::ssize(traps[1]); ++trap) {
    std::set<std::tuple<int, int, int>> tried;
    std::set<std::tuple<int, int, int>> failed;
    std::vector<std::string> types;
    std::optional<Finding> shown;
    for (const Record& record : std::ranges::equal_range(records, trap, {}, &Record::trap)) {
      tried.insert(record.key());
      if (!record.departure) continue;
      failed.insert(record.key());
      const Finding finding = describe(traps[record.ranks][trap], record);
      if (std::ranges::count(types, finding.type) == 0) types.push_back(finding.type);
      if (!shown || finding.severity > shown->severity) shown = finding;
    }
    examination.trials += std::ssize(tried);
    if (shown) {
      shown->trials = std::ssize(tried);
      shown->failed = std::ssize(failed);
      shown->types = types;
      examination.findings.push_back(*shown);
    } else {
      (tried.empty() ? examination.not_run : examination.passed).push_back(traps[1][trap].name);
    }
  }
  std::ranges::stable_sort(examination.findings, std::greater(), &Finding::severity);
}

}  // namespace

Examination examine(const problems::BackendKind& kind,
                    const std::shared_ptr<real::HostCommunicator>& world) {
  const Examination found = look_for(kind);
  std::optional<problems::Backend> backend;
  try {
    problems::together(world.get(), [&] {
      if (!found.available) throw BackendError(found.reason);
    });
    backend.emplace(kind, world);
  } catch (const problems::AgreedError<BackendError>& error) {
    return found.available ? broken(kind, error.what()) : found;
  }

  // The plug-in's symbols are global.
  auto* c_types =
      kind.name == "mpi"
          ? reinterpret_cast<ExtremeOfCType*>(dlsym(RTLD_DEFAULT, "vrank_extreme_of_c_type"))
          : nullptr;
  std::vector<Record> records;
  real::Communicator& library = backend->all()->team().library();
  run_traps(backend->engine(), library, c_types, records);
  // Then in teams of 1, 2, 4 and so on, side by side.
  const auto team =
      backend->split(static_cast<int>(std::bit_width(static_cast<unsigned>(world->process()) + 1)));
  run_traps(backend->engine(), team->team().library(), nullptr, records);

  Examination examination = {.backend = kind.name,
                             .available = true,
                             .version = library.version(),
                             .ranks = world->processes()};
  summarise(share(*world, records), examination);
  return examination;
}

}  // namespace vrank::doctor
