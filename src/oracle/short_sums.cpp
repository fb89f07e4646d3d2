// The common case at memory speed: vector loops clear the elements that are plainly within their
// bounds, and only the others take the general path.
#include <vector>

#include "references.hpp"

#ifdef __x86_64__
#define VRANK_CLONED [[gnu::target_clones("arch=x86-64-v4", "avx2", "default")]]
#else
#define VRANK_CLONED
#endif

namespace vrank::oracle {
namespace {

constexpr Index kWidth = 2048;

/// A little less than a bound, which grows linearly with Σ|x| and with the exact result.
struct Slopes {
  double of_magnitude;
  double of_exact;
};

struct Screen {
  double factor;
  Slopes defined;
  Slopes any;
  bool same_bits;
  bool confirmed;
};

struct Cleared {
  Index elements = 0;
  Index identical = 0;
  Index replayed = 0;
  std::int64_t error_bits = 0;  // of the largest error
};

VRANK_CLONED void accumulate(const float* __restrict row, Index count, double* __restrict positive,
                             double* __restrict negative) {
  for (Index c = 0; c < count; ++c) FloatSum<double, false>::add(row[c], positive[c], negative[c]);
}

VRANK_CLONED Cleared screen(const Screen limits, Index count, const double* positive,
                            const double* negative, const float* got, const float* defined,
                            const float* replayed, std::uint8_t* __restrict clear) {
  Cleared sums;
  const Index needs_same = limits.same_bits ? 1 : 0;
  const Index needs_replay = limits.confirmed ? 1 : 0;
  for (Index c = 0; c < count; ++c) {
    const double magnitude = positive[c] - negative[c];
    const double exact = (positive[c] + negative[c]) * limits.factor;
    const auto slack = [&](Slopes slopes, double value) {
      return slopes.of_magnitude * magnitude + slopes.of_exact * std::abs(exact) -
             std::abs(value - exact);
    };
    // Whatever is not finite makes a slack NaN or negative.
    const Index same = bit_cast<std::int32_t>(got[c]) == bit_cast<std::int32_t>(defined[c]);
    const Index follows = got[c] == replayed[c];
    const Index passes = Index{slack(limits.any, got[c]) >= 0} &
                         Index{slack(limits.defined, defined[c]) >= 0} & Index{same >= needs_same} &
                         Index{follows >= needs_replay};
    clear[c] = static_cast<std::uint8_t>(passes);
    sums.elements += passes;
    sums.identical += passes & same;
    sums.replayed += passes & follows;
    sums.error_bits =
        greater(sums.error_bits, bit_cast<std::int64_t>(std::abs(got[c] - exact)) & -passes);
  }
  return sums;
}

/// A row as float32, which is the row itself where it can be.
const float* as_floats(DType dtype, const Rows& rows, Index row, std::vector<float>& space) {
  if (dtype == DType::kFloat32 && !rows.mask.present())
    return reinterpret_cast<const float*>(rows.at(row));
  space.resize(rows.columns);
  decode_row(dtype, rows, row, std::span(space));
  return space.data();
}

}  // namespace

Finding judge_short_sums(const Claim& claim, Source& input) {
  const Index ranks = claim.pattern.ranks;
  const Results& results = claim.results;
  const Arithmetic defined(claim, ranks, true);
  const Arithmetic any(claim, ranks, false);
  const auto expected = [&](double positive, double negative, const Arithmetic& how) {
    return claim.op == "mean" ? FloatSum<double, true>{positive, negative}.expected(how)
                              : FloatSum<double, false>{positive, negative}.expected(how);
  };
  const auto factor = static_cast<double>(expected(1, 0, any).exact);
  const auto slopes_of = [&](const Arithmetic& how) {
    const Number cancelled = expected(0.5, -0.5, how).bound;
    constexpr Number kMargin = 0.999L;
    return Slopes{
        static_cast<double>(kMargin * (cancelled - expected(0, 0, how).bound)),
        static_cast<double>(kMargin * (expected(1, 0, how).bound - cancelled) / std::abs(factor))};
  };
  const Screen limits = {factor, slopes_of(results.defined != nullptr ? defined : any),
                         slopes_of(any), results.same_bits,
                         results.confirmed && results.replayed != nullptr};

  const Index size = size_of(claim.input);
  const Index width = std::min(claim.units.size(), std::max(kWidth, input.tile_elements() / ranks));
  // Rows that are not all at hand at once are summed a tile at a time, and so in one piece.
  const Index height = std::max<Index>(1, input.tile_elements() / width);
  std::vector<double> positive;
  std::vector<double> negative;
  std::vector<std::uint8_t> clear(kWidth);
  std::array<std::vector<float>, 3> spaces;
  Finding finding;
  const auto judge_piece = [&](Range piece) {
    const Index at = piece.begin - claim.units.begin;
    const auto floats = [&](const std::byte* result, int space) {
      const std::byte* from = (result != nullptr ? result : results.got) + at * size;
      return as_floats(claim.input, Rows::dense(from, 1, piece.size(), size), 0, spaces.at(space));
    };
    const Cleared cleared =
        screen(limits, piece.size(), positive.data(), negative.data(), floats(results.got, 0),
               floats(results.defined, 1), floats(results.replayed, 2), clear.data());
    const bool identical =
        cleared.identical == (results.defined != nullptr ? cleared.elements : -1);
    finding.merge({.verdict = identical ? Verdict::kIdentical : Verdict::kRounding,
                   .compared = cleared.elements,
                   .replayed = results.replayed != nullptr ? cleared.replayed : 0,
                   .max_abs_error = bit_cast<double>(cleared.error_bits)});
    for (Index c = 0; c < piece.size() && cleared.elements < piece.size(); ++c) {
      if (clear[c] != 0) continue;
      judge_element(
          claim.output, results, at + c, piece.begin + c,
          [&](bool tight) { return expected(positive[c], negative[c], tight ? defined : any); },
          finding);
    }
  };
  for_each_slice(claim.units, width, [&](Range part) {
    for_each_slice({0, ranks}, height, [&](Range some) {
      const Rows tile = input.fetch(some, part);
      for_each_slice({0, part.size()}, kWidth, [&](Range piece) {
        const Rows rows = tile.view({0, tile.count}, piece);
        if (some.begin == 0) {
          positive.assign(piece.size(), 0);
          negative.assign(piece.size(), 0);
        }
        for (Index row = 0; row < rows.count; ++row) {
          accumulate(as_floats(claim.input, rows, row, spaces[0]), piece.size(), positive.data(),
                     negative.data());
        }
        if (some.end == ranks) judge_piece(piece.shifted(part.begin));
      });
    });
  });
  return finding;
}

}  // namespace vrank::oracle
