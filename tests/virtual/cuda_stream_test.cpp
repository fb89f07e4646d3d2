// The CUDA engine on a caller's streams and in a graph.
#include <vrank/packed/cuda_support.hpp>

#include "../support/engines.hpp"
#include "../support/sampling_trial.hpp"

namespace vrank::testing {
namespace {

using packed::cuda::check;

/// An engine on a stream of its own, with a fold of two launches and importance sampling to do.
class Lane {
 public:
  explicit Lane(std::uint64_t seed) : random_(seed) {}

  void queue() {
    packed::run(*engine_, fold_.collective, input_.rows, out_.get());
    Resident source(sampling_.rows(samples_.get()));
    packed::run(*engine_, sampling_.sampling(model_.get()), source, mean_.get(), ess_.get());
  }

  void expect_right() {
    EXPECT_TRUE(same_bits(out_.download(), fold_.run(*packed::make_cpu_engine()), 4));
    EXPECT_EQ(sampling_.judge({mean_.download(), ess_.download()}).verdict,
              oracle::Verdict::kIdentical);
    engine_->fill(out_.get(), std::byte{0}, kColumns * 4);
    engine_->fill(ess_.get(), std::byte{0}, 4);
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

 private:
  static constexpr Index kColumns = 50;
  using Stream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;
  static Stream make_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    return {stream, &cudaStreamDestroy};
  }

  Random random_;
  Stream stream_ = make_stream();
  std::unique_ptr<packed::Engine> engine_ = packed::make_cuda_engine({.stream = stream_.get()});
  Trial fold_{{{Kind::kAllReduce, 50000, kColumns}, packed::find_reduction("sum", DType::kFloat32)},
              random_};
  SamplingTrial sampling_{random_, DType::kFloat32, 50000, 16, 3};
  Trial::Placed input_ = fold_.place(*engine_);
  OnEngineMemory out_{*engine_, Bytes(kColumns * 4)};
  OnEngineMemory samples_{*engine_, sampling_.data};
  OnEngineMemory model_{*engine_, sampling_.model};
  OnEngineMemory mean_{*engine_, Bytes(64)};
  OnEngineMemory ess_{*engine_, Bytes(4)};
};

class Streams : public OnEngine {};
INSTANTIATE_TEST_SUITE_P(On, Streams, ::testing::Values(EngineChoice{"cuda", true, {}}),
                         ::testing::PrintToStringParamName());

TEST_P(Streams, TwoAtOnceDoNotDisturbEachOther) {
  Lane first(1);
  Lane second(2);
  for (int i = 0; i < 20; ++i) {
    first.queue();
    second.queue();
  }
  first.expect_right();
  second.expect_right();
}

TEST_P(Streams, AKernelThatStartsEarlyWaitsForItsInput) {
  const packed::Reduction& sum = packed::find_reduction("sum", DType::kUInt32);
  const auto chain = [&](packed::Engine& engine, Index ranks, Index columns) {
    const Bytes zeros(ranks * columns * 4);
    const std::array buffers = {OnEngineMemory(engine, zeros), OnEngineMemory(engine, zeros)};
    engine.generate({DType::kUInt32, 1, {0, ranks}, 1, {0, columns}, buffers[0].get()});
    for (int turn = 0; turn < 20; ++turn) {
      std::byte* from = buffers.at(turn % 2).get();
      std::byte* to = buffers.at(1 - turn % 2).get();
      const Rows rows = Rows::dense(from, ranks, columns, 4);
      packed::run(engine, {{Kind::kScan, ranks, columns}, sum}, rows, to);
      packed::run(engine, {{Kind::kAllReduce, ranks, columns}, sum}, rows, to);
    }
    return buffers[0].download();
  };
  for (const auto& [ranks, columns] : {std::pair(5, 100003), {70001, 3}, {3000, 1000}}) {
    EXPECT_TRUE(same_bits(chain(engine(), ranks, columns),
                          chain(*packed::make_cpu_engine(), ranks, columns), 4));
  }
}

TEST_P(Streams, EvenAFirstCallCanBeCapturedAndReplayed) {
  Lane lane(3);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(lane.stream(), cudaStreamCaptureModeGlobal), "capturing");
  lane.queue();
  check(cudaStreamEndCapture(lane.stream(), &graph), "capturing");
  check(cudaGraphInstantiate(&replay, graph), "instantiating");
  for (int i = 0; i < 3; ++i) {
    check(cudaGraphLaunch(replay, lane.stream()), "replaying");
    lane.expect_right();
  }
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);
}

}  // namespace
}  // namespace vrank::testing
