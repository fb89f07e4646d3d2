// Runs a test on every engine: each instruction set, several thread counts, and the GPU.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>
#include <string>

#include <vrank/error.hpp>
#include <vrank/packed/engine.hpp>

namespace vrank::testing {

/// With VRANK_REQUIRE_GPU=1, a missing GPU is a failure and not a skip.
inline void skip_without_gpu(const std::string& reason) {
  const char* required = std::getenv("VRANK_REQUIRE_GPU");
  if (required != nullptr && std::string(required) == "1")
    FAIL() << "a GPU is required: " << reason;
  GTEST_SKIP() << reason;
}

struct EngineChoice {
  const char* name;
  bool gpu;
  packed::CpuOptions cpu;

  friend std::ostream& operator<<(std::ostream& out, const EngineChoice& choice) {
    return out << choice.name;
  }
};

inline auto all_engines() {
  return ::testing::Values(EngineChoice{"baseline", false, {1, InstructionSet::kBaseline}},
                           EngineChoice{"avx2", false, {2, InstructionSet::kAvx2}},
                           EngineChoice{"avx512", false, {1, InstructionSet::kAvx512}},
                           EngineChoice{"threads", false, {5}}, EngineChoice{"cuda", true, {}});
}

class OnEngine : public ::testing::TestWithParam<EngineChoice> {
 protected:
  void SetUp() override {
    try {
      engine_ =
          GetParam().gpu ? packed::make_cuda_engine() : packed::make_cpu_engine(GetParam().cpu);
    } catch (const BackendError& error) {
      if (GetParam().gpu) return skip_without_gpu(error.what());
      GTEST_SKIP() << error.what();
    }
  }

  [[nodiscard]] packed::Engine& engine() const { return *engine_; }

 private:
  std::unique_ptr<packed::Engine> engine_;
};

#define VRANK_ON_ALL_ENGINES(Suite)                                    \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::vrank::testing::all_engines(), \
                           ::testing::PrintToStringParamName())

}  // namespace vrank::testing
