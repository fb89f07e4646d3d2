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
