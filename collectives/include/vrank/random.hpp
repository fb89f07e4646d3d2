// Generated input. A value depends on dtype, seed, rank and index alone. Only operations that IEEE
// 754 defines to the bit are used, so that CPUs and GPUs make the same values.
#pragma once

#ifdef __CUDACC__
#define R123_CUDA_DEVICE __host__ __device__
#endif
#define R123_USE_SSE 0  // keeps the intrinsics' headers out
#define R123_USE_AES_NI 0
#include <Random123/philox.h>

#include <cmath>
#include <cstdint>

#include <vrank/distribution.hpp>
#include <vrank/floats.hpp>

namespace vrank::random {

/// Signed and unsigned integers get the same bits.
template <class T>
using Drawn = std::conditional_t<Float<T> || std::is_same_v<T, bool>, T, Bits<T>>;

/// Consecutive elements of a row that come from one draw.
template <class T>
struct Draw {
  static constexpr int kSize = sizeof(T) == 8 ? 2 : 4;
  T at[kSize];
};

namespace detail {

/// -2 ln u, for the u in (0, 1] that `word` stands for.
VRANK_HD float radius_squared(std::uint32_t word) {
  const float uniform = (static_cast<float>(static_cast<std::int32_t>(word >> 1)) + 1) * 0x1p-31F;
  // u = m 2^e with m around 1, where the series of atanh is short.
  constexpr std::int32_t kHalfRootTwo = 0x3f3504f3;
  const std::int32_t offset = bit_cast<std::int32_t>(uniform) - kHalfRootTwo;
  const auto m = bit_cast<float>((offset & 0x7fffff) + kHalfRootTwo);
  const float t = (m - 1) / (m + 1);
  const float t2 = t * t;
  const float log_m = 2 * t * (1 + t2 * (1.F / 3 + t2 * (1.F / 5 + t2 * (1.F / 7 + t2 / 9))));
  return -2 * (static_cast<float>(offset >> 23) * 0.69314718F + log_m);
}

struct NormalPair {
  float first;
  float second;
};

/// Box and Muller's method. The angle is drawn from one quadrant and mirrored by three bits.
VRANK_HD NormalPair normal_pair(std::uint32_t radial, std::uint32_t angular) {
  const float radius = sqrtf(radius_squared(radial));
  const float a =
      static_cast<float>(static_cast<std::int32_t>(angular) >> 3) * (0.78539816F * 0x1p-28F);
  const float a2 = a * a;
  const float sine = a * (1 + a2 * (-1.F / 6 + a2 * (1.F / 120 + a2 * (-1.F / 5040))));
  const float cosine = 1 + a2 * (-0.5F + a2 * (1.F / 24 + a2 * (-1.F / 720 + a2 * (1.F / 40320))));
  const auto x = bit_cast<float>(bit_cast<std::uint32_t>(radius * cosine) ^ angular << 31);
  const float y = radius * sine;
  const bool swapped = (angular & 2U) != 0;
  return {swapped ? y : x, swapped ? x : y};
}

/// By turns uniform, sparse, dense and small: uniform bits alone would leave nothing to see in an
/// OR, an AND or a product over many ranks.
template <class Word>
VRANK_HD Word integer(Word bits, Index index) {
  constexpr int kWidth = 8 * sizeof(Word);
  const Word pairs = bits & (bits << 7 | bits >> (kWidth - 7));
  const Word sparse = pairs & (pairs << 17 | pairs >> (kWidth - 17));
  const Word odd = (index & 2) != 0 ? (bits & 7U) | 1U : sparse;
  const Word even = (index & 2) != 0 ? ~sparse : bits;
  return (index & 1) != 0 ? odd : even;
}

/// e^z, for the size of a normal value.
VRANK_HD double exponential(double z) {
  const double t = z / 256;
  double power = 1 + t * (1 + t * (1. / 2 + t * (1. / 6 + t * (1. / 24))));
  for (int i = 0; i < 8; ++i) power *= power;
  return power;
}

VRANK_HD philox4x32_ctr_t words_at(std::uint64_t seed, Index rank, Index position) {
  const auto low = [](auto x) { return static_cast<std::uint32_t>(x); };
  const philox4x32_ctr_t counter = {
      {low(position), low(position >> 32), low(rank), low(rank >> 32)}};
  const philox4x32_key_t key = {{low(seed), low(seed >> 32)}};
  return philox4x32(counter, key);
}

}  // namespace detail

/// The elements of `rank`'s row from `position * Draw<T>::kSize` on. Floats are standard normal.
template <class T>
VRANK_HD Draw<T> draw(std::uint64_t seed, Index rank, Index position) {
  const philox4x32_ctr_t words = detail::words_at(seed, rank, position);
  const std::uint32_t w0 = words.v[0];
  const std::uint32_t w1 = words.v[1];
  const std::uint32_t w2 = words.v[2];
  const std::uint32_t w3 = words.v[3];
  if constexpr (std::is_same_v<T, double>) {
    // The spare words fill the low mantissa bits, so that sums of doubles round too.
    const auto fill = [](float z, std::uint32_t word) {
      return z * (1 + static_cast<std::int32_t>(word) * 0x1p-55);
    };
    const detail::NormalPair pair = detail::normal_pair(w0, w1);
    return {{fill(pair.first, w2), fill(pair.second, w3)}};
  } else if constexpr (Float<T>) {
    const detail::NormalPair a = detail::normal_pair(w0, w1);
    const detail::NormalPair b = detail::normal_pair(w2, w3);
    return {{narrow<T>(a.first), narrow<T>(a.second), narrow<T>(b.first), narrow<T>(b.second)}};
  } else if constexpr (sizeof(T) == 8) {
    return {{static_cast<T>(detail::integer(std::uint64_t{w0} << 32 | w1, 2 * position)),
             static_cast<T>(detail::integer(std::uint64_t{w2} << 32 | w3, 2 * position + 1))}};
  } else {
    const auto cut = [](std::uint32_t word, Index index) {
      return static_cast<T>(detail::integer(word, index) & (std::is_same_v<T, bool> ? 1U : ~0U));
    };
    return {{cut(w0, 0), cut(w1, 1), cut(w2, 2), cut(w3, 3)}};
  }
}

/// Floats from another distribution.
template <Float T>
VRANK_HD Draw<T> draw(const Distribution& from, std::uint64_t seed, Index rank, Index position) {
  using Family = Distribution::Family;
  const Draw<Wide<T>> normal = draw<Wide<T>>(seed, rank, position);
  const philox4x32_ctr_t words = detail::words_at(seed, rank, position);
  Draw<T> values;
  for (int k = 0; k < Draw<T>::kSize; ++k) {
    const double uniform = words.v[k] * 0x1p-32 + words.v[k ^ 2] * 0x1p-64;
    const double standard = from.family == Family::kNormal      ? normal.at[k]
                            : from.family == Family::kLogNormal ? detail::exponential(normal.at[k])
                            : from.family == Family::kUniform   ? uniform
                                                                : 1;
    values.at[k] = convert<T>(standard * from.scale);
  }
  return values;
}

/// `kShaped` is for a distribution other than the default, which only floats can have.
template <class T, bool kShaped>
VRANK_HD Draw<T> draw_from(const Distribution& from, std::uint64_t seed, Index rank,
                           Index position) {
  if constexpr (kShaped) {
    return draw<T>(from, seed, rank, position);
  } else {
    return draw<T>(seed, rank, position);
  }
}

}  // namespace vrank::random
