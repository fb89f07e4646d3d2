// Compiles a function once for each instruction set, to be picked at run time.
#pragma once

#include <vrank/instruction_set.hpp>

#ifdef __x86_64__
#define VRANK_AVX2 gnu::target("avx2,bmi2,fma")
#ifdef __clang__
#define VRANK_AVX512 gnu::target("avx512f,avx512bw,avx512dq,avx512vl,bmi2,fma")
#else
#define VRANK_AVX512 \
  gnu::target("avx512f,avx512bw,avx512dq,avx512vl,bmi2,fma,prefer-vector-width=512")
#endif
#endif

namespace vrank {

/// `kFunction` must be VRANK_HD, so that its body is compiled anew in each wrapper.
template <auto kFunction>
struct Compiled;

template <class... Arguments, void (*kFunction)(Arguments...)>
struct Compiled<kFunction> {
  static constexpr auto pick([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
    if (set == InstructionSet::kAvx512) return &avx512;
    if (set == InstructionSet::kAvx2) return &avx2;
#endif
    return &baseline;
  }

 private:
  [[gnu::flatten]] static void baseline(Arguments... arguments) { kFunction(arguments...); }
#ifdef __x86_64__
  [[gnu::flatten, VRANK_AVX2]] static void avx2(Arguments... arguments) { kFunction(arguments...); }
  [[gnu::flatten, VRANK_AVX512]] static void avx512(Arguments... arguments) {
    kFunction(arguments...);
  }
#endif
};

}  // namespace vrank
