#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <tuple>

#include <vrank/problems/agreement.hpp>

#include "journal.hpp"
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
  int fatal = -1;  ///< its place in the journal, if it has ended a job

  [[nodiscard]] auto key() const { return std::tuple(trap, ranks, trial); }
};

using Choice = std::function<bool(const Step&, const Trap&)>;

/// Rank 0 records every trial, and the others those that fail.
void run_traps(packed::Engine& engine, problems::Group& group, ExtremeOfCType* c_types,
               const Choice& chosen, std::vector<Record>& records) {
  real::Communicator& library = group.team().library();
  // No rank goes on before all are through, so the journal names the trial that all are in.
  const auto enter = [&](const Step& step) {
    group.processes().share({});
    journal().current = step;
  };
  TrialRunner runner(engine, library, c_types);
  const std::vector<Trap> traps = traps_for(library.processes());
  for (int trap = 0; trap < std::ssize(traps); ++trap) {
    for (int number = 0; number < std::ssize(traps[trap].trials); ++number) {
      const Trial& trial = traps[trap].trials[number];
      const Step step = {!engine.on_host(), trap, library.processes(), number, trial.kind};
      if (!runner.can_run(trial) || !chosen(step, traps[trap])) continue;
      enter(step);
      Record record = {trap, library.processes(), number, library.process()};
      try {
        record.departure = runner.run(trial);
      } catch (const BackendError& error) {
        throw BackendError(fmt::format("in the trap {}: {}", traps[trap].name, error.what()));
      }
      const std::vector<std::string> calls = library.take_calls();
      const std::string call = trial.c_type ? "MPI_Allreduce" : calls.empty() ? "" : calls[0];
      call.copy(record.call.data(), record.call.size() - 1);
      if (record.departure || record.rank == 0) records.push_back(record);
    }
  }
  enter({});
}

Finding describe(const Trap& trap, const Record& record) {
  const Trial& trial = trap.trials[record.trial];
  const Departure departure = record.departure.value_or(Departure{});
  Finding finding = {
      .name = trap.name,
      .severity = trap.severity,
      .why = trap.why,
      .call = std::string(record.call[0] != 0 ? record.call.data() : name_of(trial.kind)),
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
  if (record.fatal >= 0) {
    finding.severity = Severity::kBug;
    finding.failure = journal().fatal.at(record.fatal).message.data();
    finding.why =
        "This valid call ended the job twice. The trap's other trials of it were left out.";
    return finding;
  }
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
      if (!record.departure && record.fatal < 0) continue;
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

void require_trap(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Trap& trap : traps_for(1)) names.push_back(trap.name);
  if (std::ranges::count(names, name) == 0)
    throw InputError(
        fmt::format("unknown trap '{}'; the traps are {}", name, fmt::join(names, ", ")));
}

Examination examine(const problems::BackendKind& kind,
                    const std::shared_ptr<real::HostCommunicator>& world,
                    std::span<const std::string> skipped) {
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
  // On all ranks, and then in teams of 1, 2, 4 and so on, one team at a time.
  const auto team_of = [](int process) {
    return static_cast<int>(std::bit_width(static_cast<unsigned>(process) + 1));
  };
  const auto team = backend->split(team_of(world->process()));
  const auto run_all = [&](const Choice& chosen) {
    std::vector<Record> records;
    run_traps(backend->engine(), *backend->all(), c_types, chosen, records);
    for (int turn = 1; turn <= team_of(world->processes() - 1); ++turn) {
      world->share({});
      if (turn == team_of(world->process()))
        run_traps(backend->engine(), *team, nullptr, chosen, records);
    }
    world->share({});
    return records;
  };
  const Journal& known = journal();
  run_all([&](const Step& step, const Trap& /*trap*/) { return step == known.suspect; });
  std::vector<Record> records = run_all([&](const Step& step, const Trap& trap) {
    return !known.avoids(step) && std::ranges::count(skipped, trap.name) == 0;
  });
  for (int fatal = 0; fatal < known.fatal_count && world->process() == 0; ++fatal) {
    if (const Step& step = known.fatal.at(fatal).step; step.on_gpu == kind.on_gpu)
      records.push_back(
          {.trap = step.trap, .ranks = step.ranks, .trial = step.trial, .fatal = fatal});
  }

  Examination examination = {.backend = kind.name,
                             .available = true,
                             .version = backend->all()->team().library().version(),
                             .ranks = world->processes()};
  records = join_values(world.get(), records);
  std::ranges::stable_sort(records, {}, &Record::key);
  summarise(records, examination);
  return examination;
}

}  // namespace vrank::doctor
