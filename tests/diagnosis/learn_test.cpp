// The installed libraries are replayed to the bit. Runs under mpirun.
#include <fmt/format.h>

#include <vrank/problems/verify.hpp>
#include <vrank/real/mpi.hpp>

#include "../support/engines.hpp"

namespace vrank::testing {
namespace {

class Libraries : public ::testing::TestWithParam<const char*> {};

TEST_P(Libraries, AreReplayedInEveryElement) {
  const problems::BackendKind& kind = problems::find_backend(GetParam());
  if (const auto reason = kind.on_gpu ? kind.absence() : std::nullopt)
    return skip_without_gpu(*reason);
  const problems::Backend backend(kind, real::wrap_mpi(MPI_COMM_WORLD));
  const Index ranks = backend.processes();
  std::vector<std::unique_ptr<problems::Problem>> all;
  for (int i = 0; i < 16; ++i) {
    // Many ranks on few cores or one GPU are slow, and take every third case.
    if (ranks > 4 && i % 3 != ranks % 3) continue;
    all.push_back(problems::make_problem(
        {.problem = i / 8 == 0 ? "all-reduce" : "reduce-scatter",
         .ranks = ranks,
         .shape = Shape{ranks * std::array{1501, 40003, 4096}.at((i + i / 3) % 3)},
         .dtype = kDTypes.at(i % 4),
         .op = i / 4 % 2 == 0 ? "sum" : "mean"}));
  }
  const std::array routes = {real::Route::kLibrary};
  for (const problems::Case& one :
       problems::verify(all, backend, routes, backend.engine(), {.learn_seconds = 1e9})) {
    const problems::Summary& summary = one.problem->summary();
    const oracle::Finding& finding = one.checked.finding;
    EXPECT_TRUE(finding.verdict <= oracle::Verdict::kReplayed &&
                finding.replayed == finding.compared)
        << fmt::format("{} {} of {} bytes of {}: {} {}", summary.name, summary.op,
                       summary.size_bytes, name_of(summary.dtype), one.learnt.note,
                       one.checked.message());
  }
}

INSTANTIATE_TEST_SUITE_P(On, Libraries, ::testing::Values("mpi", "nccl"),
                         [](const auto& library) { return std::string(library.param); });

}  // namespace
}  // namespace vrank::testing
