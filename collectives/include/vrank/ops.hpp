// The reducing operations. Each is written once, and every backend is generic over this form:
//
//   Input, State, Output     trivially copyable types
//   lift(x) or lift(x, rank) one rank's element as a state
//   combine(a, b)            associative and commutative, up to rounding
//   finish(state, ranks)     the result
//   kAnyOrder                optional: true if every order of combining gives the same bits
//   lift_many(xs, rank, step) optional, with kAnyOrder and a `lift` that takes the rank: a shorter
//                            way to the state of 2, 4 or 8 ranks
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include <vrank/exponential.hpp>
#include <vrank/floats.hpp>

namespace vrank::ops {

template <class Op>
concept AnyOrder = Op::kAnyOrder;

template <class Op>
concept UsesRank = requires(typename Op::Input x) { Op::lift(x, Index{}); };

template <class Op>
concept LiftsMany = AnyOrder<Op> && UsesRank<Op> && requires(const typename Op::Input (&xs)[2]) {
  Op::lift_many(xs, Index{}, Index{});
};

template <class Op>
VRANK_HD typename Op::State lift(typename Op::Input x, [[maybe_unused]] Index rank) {
  if constexpr (UsesRank<Op>) {
    return Op::lift(x, rank);
  } else {
    return Op::lift(x);
  }
}

/// The common part of ops whose state is just the value. Integers are unsigned, and so wrap.
template <class T>
struct Plain {
  using Input = T;
  using State = Wide<T>;
  using Output = T;
  static constexpr bool kAnyOrder = !Float<T>;
  static VRANK_HD State lift(T x) { return widen(x); }
  static VRANK_HD T finish(State state, Index /*ranks*/) { return narrow<T>(state); }
};

template <class T>
struct Sum : Plain<T> {
  static constexpr bool kTakesMask = true;
  static VRANK_HD Wide<T> combine(Wide<T> a, Wide<T> b) { return a + b; }
};

template <class T>
struct Prod : Plain<T> {
  // 1U: narrow types would otherwise be multiplied as int, which may not overflow.
  static VRANK_HD Wide<T> combine(Wide<T> a, Wide<T> b) { return 1U * a * b; }
};

template <std::unsigned_integral T>
struct And : Plain<T> {
  static VRANK_HD T combine(T a, T b) { return a & b; }
};

template <std::unsigned_integral T>
struct Or : Plain<T> {
  static VRANK_HD T combine(T a, T b) { return a | b; }
};

template <std::unsigned_integral T>
struct Xor : Plain<T> {
  static VRANK_HD T combine(T a, T b) { return a ^ b; }
};

template <std::unsigned_integral T>
struct OrPopcount : Or<T> {
  using Output = float;
  static VRANK_HD float finish(T bits, Index /*ranks*/) {
#ifdef __CUDA_ARCH__
    return static_cast<float>(sizeof(T) == 8 ? __popcll(bits) : __popc(bits));
#else
    // By halves, because few CPUs have a vector instruction for it.
    constexpr T kOnes = static_cast<T>(~T{0});
    bits -= bits >> 1 & kOnes / 3;
    bits = (bits & kOnes / 5) + (bits >> 2 & kOnes / 5);
    bits = (bits + (bits >> 4)) & kOnes / 17;
    if constexpr (sizeof(T) > 1) bits += bits >> 8;
    if constexpr (sizeof(T) > 2) bits += bits >> 16;
    if constexpr (sizeof(T) > 4) bits += bits >> 32;
    return static_cast<float>(static_cast<int>(bits & 0x7f));
#endif
  }
};

/// Sums, then divides. A second sum, of the values scaled down, stands in where the first one
/// overflows. Carrying it along, not going back for it, keeps the op a single pass on every route.
template <Float T>
struct FloatMean {
  using Input = T;
  using Output = T;
  struct State {
    Wide<T> sum;
    Wide<T> scaled_sum;
  };
  static constexpr Wide<T> kScale = 0x1p32;  // more than any rank count

  static VRANK_HD State lift(T x) { return {widen(x), widen(x) * (1 / kScale)}; }
  static VRANK_HD State combine(State a, State b) {
    return {a.sum + b.sum, a.scaled_sum + b.scaled_sum};
  }
  static VRANK_HD T finish(State state, Index ranks) {
    const bool fits = is_finite(state.sum);
    const Wide<T> quotient = (fits ? state.sum : state.scaled_sum) / static_cast<Wide<T>>(ranks);
    // Rounding alone must not carry a mean of finite values past the largest one.
    const Wide<T> largest = widen(bit_cast<T>(Bits<T>{Layout<T>::kInfinity - 1}));
    const Wide<T> mean = fits ? quotient : quotient * kScale;
    return narrow<T>(is_finite(quotient) ? greater(-largest, lesser(mean, largest)) : quotient);
  }
};

/// A sum of float16 values cannot overflow float32.
template <>
struct FloatMean<Float16> : Plain<Float16> {
  static VRANK_HD float combine(float a, float b) { return a + b; }
  static VRANK_HD Float16 finish(float sum, Index ranks) {
    return narrow<Float16>(sum / static_cast<float>(ranks));
  }
};

/// Exact, and cut toward zero.
template <std::integral T>
struct IntegerMean {
  using Input = T;
  using State = std::conditional_t<sizeof(T) == 8, Int128, std::int64_t>;
  using Output = T;
  static constexpr bool kAnyOrder = true;

  static VRANK_HD State lift(T x) { return x; }
  static VRANK_HD State combine(State a, State b) { return a + b; }
  static VRANK_HD T finish(State sum, Index ranks) {
    // A double's 53 bits tell the quotient from the next integer, and divide far faster.
    if (sizeof(T) <= 2 || (sizeof(T) == 4 && ranks < Index{1} << 20)) {
      using Cut = std::conditional_t<sizeof(T) <= 2, std::int32_t, T>;
      return static_cast<T>(
          static_cast<Cut>(static_cast<double>(sum) / static_cast<double>(ranks)));
    }
    return static_cast<T>(sum / ranks);
  }
};

/// Maps a float's bits to a signed integer of the same order, with -0 below +0; and back.
template <std::signed_integral Key>
VRANK_HD Key flip_negative(Key bits) {
  constexpr auto kMagnitude = static_cast<Key>(static_cast<Bits<Key>>(-1) >> 1);
  return static_cast<Key>(bits ^ (bits >> (8 * sizeof(Key) - 1) & kMagnitude));
}

template <class T, bool kLargest>
struct Extreme {
  using Input = T;
  using State = std::conditional_t<Float<T>, std::make_signed_t<Bits<T>>, T>;
  using Output = T;
  static constexpr bool kAnyOrder = true;

  static VRANK_HD State lift(T x) {
    if constexpr (Float<T>) {
      // NaN gets the key that always wins.
      constexpr auto kNan = static_cast<State>(kLargest ? Layout<T>::kMagnitude : Layout<T>::kSign);
      return is_nan(x) ? kNan : flip_negative(bit_cast<State>(x));
    } else {
      return x;
    }
  }
  static VRANK_HD State combine(State a, State b) {
    return kLargest ? greater(a, b) : lesser(a, b);
  }
  static VRANK_HD T finish(State key, Index /*ranks*/) {
    if constexpr (Float<T>) {
      const T value = bit_cast<T>(flip_negative(key));
      return is_nan(value) ? canonical_nan<T>() : value;
    } else {
      return key;
    }
  }
};

/// The state is the value's key above the inverted rank, so the largest state is the answer.
template <class T>
struct ArgMax {
  using Key = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;
  /// For keys that leave no room in one word. Not an Int128, which no loop vectorises over.
  struct Pair {
    Key key;
    Key inverted_rank;
  };
  using Input = T;
  using State = std::conditional_t<sizeof(T) == 8, Pair, std::int64_t>;
  using Output = std::int64_t;
  static constexpr bool kAnyOrder = true;

  static VRANK_HD State lift(T x, Index rank) { return state_of(key_of(x), rank); }

  /// Compares keys alone, which are half as wide as states.
  template <int kCount>
  static VRANK_HD State lift_many(const T (&xs)[kCount], Index rank, Index step) {
    // A narrow key has room for its own place.
    static_assert(kCount <= 8);
    constexpr int kPlaceBits = sizeof(T) <= 2 ? 3 : 0;
    constexpr int kPlaces = 1 << kPlaceBits;
    Key best = key_of(xs[0]) * kPlaces + kPlaces - 1;
    std::int32_t place = 0;
    for (int k = 1; k < kCount; ++k) {
      const Key key = key_of(xs[k]) * kPlaces + (kPlaces > 1 ? kPlaces - 1 - k : 0);
      place = key > best ? k : place;
      best = greater(best, key);
    }
    if constexpr (kPlaces > 1) place = ~best & (kPlaces - 1);
    const Index winner = static_cast<std::uint32_t>(rank) +
                         static_cast<std::uint32_t>(place * static_cast<std::int32_t>(step));
    return state_of(best >> kPlaceBits, winner);
  }

  static VRANK_HD State combine(State a, State b) {
    if constexpr (sizeof(T) == 8) {
      const Key tied = greater(a.inverted_rank, b.inverted_rank);
      return {greater(a.key, b.key),
              a.key == b.key ? tied : (a.key < b.key ? b.inverted_rank : a.inverted_rank)};
    } else {
      return greater(a, b);
    }
  }

  static VRANK_HD Output finish(State best, Index /*ranks*/) {
    if constexpr (sizeof(T) == 8) {
      return ~best.inverted_rank;
    } else {
      return ~static_cast<std::uint32_t>(best);
    }
  }

 private:
  /// Both zeros have one key, and so have all NaNs: the largest.
  static VRANK_HD Key key_of(T x) {
    if constexpr (Float<T>) {
      using Signed = std::make_signed_t<Bits<T>>;
      constexpr auto kLowest = static_cast<Signed>(Layout<T>::kSign | Layout<T>::kInfinity);
      const Key size = lesser<Key>(magnitude_bits(x), Layout<T>::kInfinity + 1);
      return bit_cast<Signed>(x) <= kLowest ? -size : size;
    } else if constexpr (std::is_unsigned_v<T> && sizeof(T) == sizeof(Key)) {
      return static_cast<Key>(x ^ T{1} << (8 * sizeof(T) - 1));
    } else {
      return x;
    }
  }

  static VRANK_HD State state_of(Key key, Index rank) {
    if constexpr (sizeof(T) == 8) {
      return {key, ~rank};
    } else {
      return State{key} << 32 | ~static_cast<std::uint32_t>(rank);
    }
  }
};

template <Float T>
struct LogSumExp {
  using Input = T;
  using State = ExpSum<Wide<T>>;
  using Output = T;

  static VRANK_HD State lift(T x) { return {widen(x), 1}; }
  static VRANK_HD State combine(State a, State b) { return a + b; }
  static VRANK_HD T finish(State state, Index /*ranks*/) {
    return narrow<T>(state.shift + std::log(state.sum));
  }
};

/// What MPI and NCCL call an op's way of combining. kAverage is a sum that is then divided.
enum class Native : std::uint8_t { kNone, kSum, kProd, kMin, kMax, kAverage, kAnd, kOr, kXor };

/// The table of ops: calls `add(name, native, Op{})` for each one that makes sense on Element.
template <class Element, class Add>
void for_each_op(Add add) {
  constexpr bool kBool = std::same_as<Element, bool>;
  using T = std::conditional_t<kBool, std::uint8_t, Element>;
  // Signed and unsigned share a kernel where the bits are the same.
  using Wrapping = std::conditional_t<Float<T>, T, Bits<T>>;
  if constexpr (!kBool) {
    add("sum", Native::kSum, Sum<Wrapping>{});
    add("prod", Native::kProd, Prod<Wrapping>{});
  }
  add("min", Native::kMin, Extreme<T, false>{});
  add("max", Native::kMax, Extreme<T, true>{});
  add("argmax", Native::kNone, ArgMax<T>{});
  if constexpr (Float<T>) {
    add("mean", Native::kAverage, FloatMean<T>{});
    add("logsumexp", Native::kNone, LogSumExp<T>{});
  } else {
    add("and", Native::kAnd, And<Wrapping>{});
    add("or", Native::kOr, Or<Wrapping>{});
    add("xor", Native::kXor, Xor<Wrapping>{});
    if constexpr (!kBool) {
      add("mean", Native::kAverage, IntegerMean<T>{});
      add("or-popcount", Native::kOr, OrPopcount<Wrapping>{});
    }
  }
}

}  // namespace vrank::ops
