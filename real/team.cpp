#include <vrank/real/team.hpp>

#include <fmt/format.h>

#include <algorithm>

#include <vrank/error.hpp>

#include "routes.hpp"
#include "window.hpp"

namespace vrank::real {

RankBlocks::RankBlocks(Index ranks, int processes) : ranks_(ranks) {
  if (processes > ranks) {
    throw InputError(fmt::format("{} processes are too many for {} ranks", processes, ranks));
  }
  // One subtree each where that comes out even; else enough of them to balance within a quarter.
  const Index even = ranks / processes;
  const bool exact = even * processes == ranks && floor_power(even) == even;
  subtree_ranks_ = exact ? even : std::max<Index>(1, floor_power(even / 4));
  subtrees_ = Partition(ceil_div(ranks, subtree_ranks_), processes);
}

Team::Team(packed::Engine& engine, Communicator& library, bool share_memory)
    : engine_(engine),
      library_(library),
      window_(share_memory ? std::make_unique<Window>(library) : nullptr) {}

Team::~Team() = default;

std::optional<std::string> Team::obstacle(Route route, const packed::Collective& collective,
                                          Index groups) const {
  if (route == Route::kOrdered) return std::nullopt;
  if (library_.processes() != groups * collective.pattern.ranks)
    return std::string(kNeedsProcessARank);
  return collective.reduction ? library_obstacle(library_, collective) : std::nullopt;
}

void Team::run(Route route, const packed::Collective& collective, Source& source, std::byte* out) {
  if (const auto reason = obstacle(route, collective)) {
    throw InputError(fmt::format("the {} route is not available: {}", name_of(route), *reason));
  }
  const Call call = {engine_, library_, window_.get(), collective, source, out};
  if (!collective.reduction) return move(call);
  if (route == Route::kLibrary) return reduce_in_library(call);
  if (call.pattern.columns == 0) return;
  (call.pattern.kind == Kind::kScan ? scan_in_order : reduce_in_order)(call);
}

std::function<void()> Team::bind(Route route, const packed::Collective& collective, Source& source,
                                 std::byte* out) {
  if (route == Route::kLibrary && collective.reduction && !obstacle(route, collective)) {
    if (auto call = sole_library_call({engine_, library_, nullptr, collective, source, out}))
      return call;
  }
  return [this, route, &collective, &source, out] { run(route, collective, source, out); };
}

}  // namespace vrank::real
