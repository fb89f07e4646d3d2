// Real collectives against virtual ones. Runs under mpirun; all processes draw the same trials.
#include <vrank/problems/backend.hpp>
#include <vrank/real/mpi.hpp>

#include "../support/engines.hpp"
#include "../support/sampling_trial.hpp"

namespace vrank::testing {
namespace {

using real::Route;

struct Setting {
  const char* name;
  const char* backend;
  bool shares_memory;
  int max_count;  ///< small, to take the paths for counts past 2^31
  int trials;

  friend std::ostream& operator<<(std::ostream& out, const Setting& setting) {
    return out << setting.name;
  }
};

/// Starting NCCL is slow, so the tests of one setting share a backend.
class Teams : public ::testing::TestWithParam<Setting> {
 public:
  static void TearDownTestSuite() {
    team_.reset();
    backend_.reset();
  }

 protected:
  void SetUp() override {
    const problems::BackendKind& kind = problems::find_backend(GetParam().backend);
    if (const auto reason = kind.on_gpu ? kind.absence() : std::nullopt)
      return skip_without_gpu(*reason);
    if (backend_ && opened_ == GetParam().name) return;
    TearDownTestSuite();
    opened_ = GetParam().name;
    backend_ = std::make_unique<problems::Backend>(
        kind, real::wrap_mpi(MPI_COMM_WORLD, GetParam().max_count));
    team_ = std::make_unique<real::Team>(backend_->engine(), backend_->all()->team().library(),
                                         GetParam().shares_memory);
  }

  static int processes() { return backend_->processes(); }

  /// This process's part of the real result, and the same part of the virtual one.
  static std::pair<Bytes, Bytes> run_both(const Trial& trial, Route route, Index tile) {
    const packed::Collective& collective = trial.collective;
    const Range own = team_->own_ranks(collective.pattern.ranks);
    const Trial::Placed placed = trial.place(backend_->engine());
    Tiled tiled(placed.rows, tile, own);
    Resident resident(placed.rows);
    const Bytes got = trial.capture(backend_->engine(), held(trial), [&](std::byte* out) {
      team_->run(route, collective, tile > 0 ? static_cast<Source&>(tiled) : resident, out);
    });
    const Bytes whole = trial.run(*packed::make_cpu_engine({1}));
    const auto first = whole.begin() + collective.bytes({0, held(trial).begin});
    return {got, {first, first + std::ssize(got)}};
  }

  static Range held(const Trial& trial) {
    return trial.collective.pattern.held_by(team_->own_ranks(trial.collective.pattern.ranks));
  }

  static void expect_ordered_bits(const Trial& trial, Index tile) {
    SCOPED_TRACE(trial.name());
    const auto [got, defined] = run_both(trial, Route::kOrdered, tile);
    if (trial.has_defined_bits()) {
      EXPECT_TRUE(same_bits(got, defined, size_of(trial.collective.output)));
    } else {
      EXPECT_FALSE(trial.judge(held(trial), got, got).fails());
    }
  }

  static inline std::string opened_;
  static inline std::unique_ptr<problems::Backend> backend_;
  static inline std::unique_ptr<real::Team> team_;
};

constexpr int kAnyCount = std::numeric_limits<int>::max();

TEST_P(Teams, TheOrderedRouteGivesTheVirtualBits) {
  Random random(1);
  for (int i = 0; i < GetParam().trials; ++i) {
    const Index ranks = i % 2 == 0
                            ? processes()
                            : processes() * random.size(64) + random.below(2) * random.below(9);
    const Index columns = random.one_in(30) ? 0 : random.size(60000 / ranks);
    const Index tile = random.one_in(2) ? 0 : 256 * random.size(64);
    expect_ordered_bits(random_trial(random, ranks, columns), tile);
  }
}

TEST_P(Teams, TheOrderedRouteGivesThemOverManyPiecesToo) {
  Random random(2);
  const packed::Reduction& sum = packed::find_reduction("sum", DType::kFloat64);
  for (const Kind kind : {Kind::kAllReduce, Kind::kReduce, Kind::kReduceScatter, Kind::kScan}) {
    const Index columns = GetParam().max_count == kAnyCount ? 600011 : 20011;
    if (processes() > 3 && kind == Kind::kScan) continue;  // slow to make, and no different
    expect_ordered_bits({{random_pattern(random, kind, processes(), columns), sum}, random}, 0);
  }
}

/// Where libraries are known to depart from the defined answer. The command-line tests check that
/// `verify` reports those departures exactly when the installed library has them.
bool is_known_trap(const packed::Collective& collective) {
  if (!collective.reduction) return false;
  const std::string_view op = collective.reduction->name;
  if (is_float(collective.input)) return op == "min" || op == "max";  // NaN
  if (op == "mean") return true;                                      // the sum wraps
#ifdef MPICH
  constexpr std::array kComparedAsSigned = {DType::kUInt8, DType::kUInt16, DType::kUInt32,
                                            DType::kUInt64};
#else
  constexpr std::array kComparedAsSigned = {DType::kUInt64};
#endif
  if (op == "min" || op == "max")
    return std::ranges::count(kComparedAsSigned, collective.input) > 0;
  return op == "sum" && size_of(collective.input) <= 2;  // saturation
}

TEST_P(Teams, TheLibraryRouteIsWithinTheBound) {
  Random random(3);
  int compared = 0;
  for (int i = 0; i < GetParam().trials; ++i) {
    const Trial trial =
        random_trial(random, processes(), random.one_in(30) ? 0 : random.size(3000));
    SCOPED_TRACE(trial.name());
    if (team_->obstacle(Route::kLibrary, trial.collective) || is_known_trap(trial.collective))
      continue;
    const auto [got, defined] = run_both(trial, Route::kLibrary, 1 << 20);
    const oracle::Finding finding = trial.judge(held(trial), got, defined);
    EXPECT_NE(finding.verdict, oracle::Verdict::kWrong)
        << "got " << finding.first.got << ", exact " << finding.first.exact;
    ++compared;
  }
  EXPECT_GT(compared, GetParam().trials / 2);
}

TEST_P(Teams, ImportanceSamplingMergesUnevenAndEmptyShards) {
  Random random(4);
  for (const Index samples : {1, 5, 4097}) {
    const SamplingTrial trial(random, kDTypes.at(random.below(4)), samples, random.size(40), 3);
    const Range own = Partition(samples, processes())[backend_->process()];
    for (const Route route : {Route::kLibrary, Route::kOrdered}) {
      const auto results = trial.capture(
          backend_->engine(),
          [&](const packed::Sampling& sampling, const Rows& rows, std::byte* mean, std::byte* ess) {
            Tiled source(rows, 1 << 20, own);
            team_->run(route, sampling, source, own, mean, ess);
          });
      EXPECT_FALSE(trial.judge(results).fails()) << samples << " samples, " << name_of(route);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Teams,
                         ::testing::Values(Setting{"mpi_window", "mpi", true, kAnyCount, 150},
                                           Setting{"mpi_messages", "mpi", false, kAnyCount, 150},
                                           Setting{"mpi_short_counts", "mpi", false, 1000, 100},
                                           Setting{"nccl", "nccl", true, kAnyCount, 40}),
                         ::testing::PrintToStringParamName());

TEST(RankBlocks, CoverTheRanksEvenlyInWholeSubtrees) {
  for (const Index ranks : {1, 7, 8, 100, 4096, 100000}) {
    for (int count = 1; count <= std::min<Index>(ranks, 33); ++count) {
      const real::RankBlocks blocks(ranks, count);
      Index next = 0;
      for (int process = 0; process < count; ++process) {
        EXPECT_EQ(blocks[process].begin, next);
        EXPECT_EQ(next % blocks.subtree_ranks(), 0);
        EXPECT_LE(blocks[process].size(), ceil_div<Index>(ranks, count) * 5 / 4 + 1);
        EXPECT_EQ(blocks.process_of(next), process);
        next = blocks[process].end;
      }
      EXPECT_EQ(next, ranks);
    }
  }
}

}  // namespace
}  // namespace vrank::testing
