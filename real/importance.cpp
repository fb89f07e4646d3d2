// Importance sampling between processes: only their partial states travel.
#include <vector>

#include <vrank/real/team.hpp>

namespace vrank::real {
namespace {

void all_reduce(packed::Engine& engine, Communicator& library, ops::Native op,
                std::span<double> values) {
  const auto bytes = static_cast<Index>(values.size_bytes());
  const packed::Scratch in(engine, bytes);
  const packed::Scratch out(engine, bytes);
  engine.copy(in.get(), values.data(), bytes);
  library.reduce({Kind::kAllReduce, library.processes(), std::ssize(values)},
                 {DType::kFloat64, op, sizeof(double)}, in.get(), out.get());
  engine.download(values.data(), out.get(), bytes);
}

/// As a program would: agree on the largest shift, then add up.
void merge_in_library(packed::Engine& engine, Communicator& library, WeightedState& state) {
  double top = state.entries()[weighted::kShift];
  all_reduce(engine, library, ops::Native::kMax, {&top, 1});
  state.shift_to(top);
  all_reduce(engine, library, ops::Native::kSum, state.entries().subspan(weighted::kWeights));
}

void merge_in_order(packed::Engine& engine, Communicator& library, WeightedState& state) {
  const Index bytes = library.processes() * state.bytes();
  const packed::Scratch gathered(engine, bytes);
  std::byte* own = gathered.get() + library.process() * state.bytes();
  engine.copy(own, state.entries().data(), state.bytes());
  library.move(Kind::kAllGather, {bytes, library.processes()}, 0, own, gathered.get());
  const std::size_t entries = state.entries().size();
  std::vector<double> states(library.processes() * entries);
  engine.download(states.data(), gathered.get(), bytes);
  state = WeightedState(std::ssize(state.entries()) - weighted::kSamples);
  for (std::size_t at = 0; at < states.size(); at += entries) state.merge({&states[at], entries});
}

}  // namespace

void Team::run(Route route, const packed::Sampling& sampling, Source& source, Range part,
               std::byte* mean, std::byte* ess) {
  WeightedState state = packed::weigh_part(engine_, sampling, source, part);
  (route == Route::kLibrary ? merge_in_library : merge_in_order)(engine_, library_, state);
  packed::write_results(engine_, sampling, state, mean, ess);
}

}  // namespace vrank::real
