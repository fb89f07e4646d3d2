#include "../support/engines.hpp"
#include "../support/sampling_trial.hpp"

namespace vrank::testing {
namespace {

class Importance : public OnEngine {};
VRANK_ON_ALL_ENGINES(Importance);

TEST_P(Importance, IsWithinTheBoundOnAnyShapeAndRepeatsExactly) {
  Random random(1);
  std::vector<std::array<Index, 3>> shapes = {{1, 1, 1},      {4096, 16, 3},   {200003, 3, 2},
                                              {70001, 16, 3}, {9001, 50, 40},  {3000, 128, 2},
                                              {2000, 512, 1}, {300, 1000, 40}, {9000, 513, 1},
                                              {100, 2, 3000}, {5, 9001, 4}};
  for (int i = 0; i < 40; ++i)
    shapes.push_back({random.size(3000), random.size(200), random.size(9)});
  for (const auto& [samples, dimensions, components] : shapes) {
    const SamplingTrial trial(random, kDTypes.at(random.below(4)), samples, dimensions, components);
    SCOPED_TRACE(::testing::Message() << name_of(trial.dtype) << ' ' << samples << 'x' << dimensions
                                      << ", K " << components);
    const auto results = trial.run(engine());
    EXPECT_EQ(trial.judge(results).verdict, oracle::Verdict::kIdentical);
    EXPECT_EQ(trial.run(engine()), results);
    EXPECT_EQ(trial.judge(trial.run(engine(), (samples / 3 + 1) * dimensions)).verdict,
              oracle::Verdict::kIdentical);
  }
}

TEST_P(Importance, WeighsAllSamplesAlikeWhenTheTargetIsTheProposal) {
  Random random(2);
  SamplingTrial trial(random, DType::kFloat32, 3, 1, 1);
  trial.offset = 0;
  // Far out, where the densities themselves underflow.
  trial.data = bytes_of<float>({100, 200, 600});
  trial.model = bytes_of<float>({1, 0, 2, 0, 2});
  const auto [mean, ess] = trial.run(engine());
  EXPECT_EQ(values_of<float>(mean), std::vector<float>{300});
  EXPECT_EQ(values_of<float>(ess), std::vector<float>{3});
}

TEST_P(Importance, NeverTakesOverflowedLogWeightsForEqualOnes) {
  Random random(4);
  SamplingTrial trial(random, DType::kFloat32, 3, 1, 1);
  trial.offset = 0;
  trial.data = bytes_of<float>({1, 2, 6});
  for (const auto& [p_std, q_std] : {std::pair(1e-20F, 1.F), {1.F, 1e-20F}}) {
    trial.model = bytes_of<float>({1, 0, p_std, 0, q_std});
    EXPECT_EQ(trial.run(engine()).first, bytes_of(std::vector(1, canonical_nan<float>())));
  }
  // One sample is left, and that is the answer.
  trial.model = bytes_of<float>({1, 2, 1e-20F, 0, 1});
  EXPECT_EQ(trial.run(engine()).first, bytes_of<float>({2}));
}

TEST_P(Importance, WeightsThatUnderflowAreWithinTheBound) {
  Random random(5);
  SamplingTrial trial(random, DType::kFloat32, 2, 1, 1);
  trial.offset = 0;
  trial.data = bytes_of<float>({0, 13});
  trial.model = bytes_of<float>({1, 0, 1, 0, 100});
  EXPECT_EQ(trial.judge(trial.run(engine())).verdict, oracle::Verdict::kIdentical);
}

TEST_P(Importance, PassesOnANanSample) {
  Random random(3);
  SamplingTrial trial(random, DType::kFloat32, 5000, 4, 2);
  std::fill_n(trial.data.begin() + 4000, 4, std::byte{0xff});
  const auto [mean, ess] = trial.run(engine());
  EXPECT_EQ(mean, bytes_of(std::vector(4, canonical_nan<float>())));
  EXPECT_EQ(ess, bytes_of(std::vector(1, canonical_nan<float>())));
}

}  // namespace
}  // namespace vrank::testing
