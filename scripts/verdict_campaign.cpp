// How often `check` is right, beside allclose. It is built with the tests:
//
//   build/vrank_verdict_campaign [CORRECT_RESULTS [SEED]]
//
// The other trials scale with the first number. The results come from arithmetic of this file's
// own. The exit status is 1 if a target is missed.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include <vrank/diagnosis/check.hpp>

namespace {

using vrank::Index;
using vrank::oracle::Verdict;
using Fault = vrank::oracle::Cause::Kind;
using Values = std::vector<double>;

std::mt19937_64 bits;  // NOLINT(bugprone-throwing-static-initialization): it cannot throw
Index below(Index end) { return static_cast<Index>(bits() % end); }
Index between(Index least, Index most) { return least + below(most - least + 1); }
double normal() {
  static std::normal_distribution<double> distribution;
  return distribution(bits);
}

template <class T>
double in(double x) {
  return vrank::widen(vrank::convert<T>(x));
}

/// What the ranks of a job gave, and what each of them got.
template <class T>
struct Job {
  Job(Index rank_count, Index columns, bool averages)
      : ranks(rank_count), mean(averages), rows(ranks, Values(columns)), lengths(ranks, columns) {}

  template <class Draw>
  void fill(Draw draw) {
    for (Values& row : rows) {
      for (double& x : row) x = in<T>(draw());
    }
  }

  /// Up to three runs of columns, each with a random tree or a random chain. `times` says how often
  /// each rank is taken.
  [[nodiscard]] Values reduce(const std::map<Index, int>& times = {}, bool masked = true) const {
    const Index columns = std::ssize(rows[0]);
    const auto count = static_cast<double>(ranks);
    const Index divides = mean ? below(3) : -1;  // after, before, or by a reciprocal
    Values result;
    vrank::for_each_slice(
        {0, columns}, vrank::ceil_div(columns, between(1, 3)), [&](vrank::Range run) {
          std::vector<Values> parts;
          for (Index rank = 0; rank < ranks; ++rank) {
            Values part(run.size());
            for (Index c = run.begin; c < (masked ? std::min(run.end, lengths[rank]) : run.end);
                 ++c) {
              const double x = rows[rank][c];
              part[c - run.begin] = divides == 1   ? in<T>(x / count)
                                    : divides == 2 ? in<T>(x * in<T>(1 / count))
                                                   : x;
            }
            parts.insert(parts.end(), times.contains(rank) ? times.at(rank) : 1, part);
          }
          std::ranges::shuffle(parts, bits);
          for (const bool chain = below(2) == 0; parts.size() > 1; parts.pop_back()) {
            if (!chain) std::swap(parts[below(std::ssize(parts))], parts.back());
            Values& sums = parts[chain ? 0 : below(std::ssize(parts) - 1)];
            for (Index c = 0; c < run.size(); ++c) sums[c] = in<T>(sums[c] + parts.back()[c]);
          }
          for (const double sum : parts[0])
            result.push_back(divides == 0 ? in<T>(sum / count) : sum);
        });
    return result;
  }

  [[nodiscard]] vrank::oracle::Finding check(const std::vector<Values>& results) const {
    const auto packed = [](const std::vector<Values>& all) {
      std::vector<T> elements;
      for (const Values& row : all) {
        for (const double x : row) elements.push_back(vrank::convert<T>(x));
      }
      return elements;
    };
    const std::vector<T> input = packed(rows);
    const std::vector<T> output = packed(results);
    const Index columns = std::ssize(rows[0]);
    std::vector<const std::byte*> copies;
    copies.reserve(results.size());
    for (std::size_t copy = 0; copy < results.size(); ++copy)
      copies.push_back(reinterpret_cast<const std::byte*>(&output[copy * columns]));
    vrank::Rows view = vrank::Rows::dense(input.data(), ranks, columns, sizeof(T));
    if (std::ranges::min(lengths) < columns) view.mask.lengths = lengths.data();
    const auto& op = vrank::packed::find_reduction(mean ? "mean" : "sum", vrank::dtype_of<T>());
    return vrank::diagnosis::check({{vrank::Kind::kAllReduce, ranks, columns}, op}, view, copies,
                                   {})
        .finding;
  }

  /// Against a float64 sum, with rtol = atol = `tolerance` and equal_nan.
  [[nodiscard]] bool all_close(const std::vector<Values>& results, double tolerance) const {
    for (std::size_t c = 0; c < rows[0].size(); ++c) {
      double due = 0;
      for (Index rank = 0; rank < ranks; ++rank)
        due += std::cmp_less(c, lengths[rank]) ? rows[rank][c] : 0;
      due /= static_cast<double>(mean ? ranks : 1);
      for (const Values& result : results) {
        const bool same = result[c] == due || (std::isnan(result[c]) && std::isnan(due));
        const bool close =
            std::isfinite(due) && std::abs(result[c] - due) <= tolerance * (1 + std::abs(due));
        if (!same && !close) return false;
      }
    }
    return true;
  }

  Index ranks;
  bool mean;
  std::vector<Values> rows;
  std::vector<Index> lengths;
};

struct Score {
  Index trials = 0;
  Index flagged = 0;  // by check: called wrong if the result is correct, else not passed
  Index undecided = 0;
  Index named = 0;
  std::array<Index, 2> not_close = {};

  template <class T>
  vrank::oracle::Finding add(const Job<T>& job, const std::vector<Values>& results, bool correct) {
    const vrank::oracle::Finding finding = job.check(results);
    ++trials;
    flagged += finding.verdict >= (correct ? Verdict::kWrong : Verdict::kUndecided) ? 1 : 0;
    undecided += finding.verdict == Verdict::kUndecided ? 1 : 0;
    not_close[0] += job.all_close(results, 1e-4) ? 0 : 1;
    not_close[1] += job.all_close(results, 1e-2) ? 0 : 1;
    return finding;
  }

  void add(const Score& other) {
    *this = {trials + other.trials,
             flagged + other.flagged,
             undecided + other.undecided,
             named + other.named,
             {not_close[0] + other.not_close[0], not_close[1] + other.not_close[1]}};
  }

  [[nodiscard]] double percent(Index count) const {
    return 100. * static_cast<double>(count) / static_cast<double>(trials);
  }

  void print(std::string_view name, bool correct) const {
    fmt::print("| {} | {} | {:.2f}% | {:.2f}% | {} | {:.2f}% | {:.2f}% |\n", name, trials,
               percent(flagged), percent(undecided),
               correct ? "" : fmt::format("{:.2f}%", percent(named)), percent(not_close[0]),
               percent(not_close[1]));
  }
};

template <class T>
void try_correct(Score& score) {
  const double largest =
      vrank::widen(vrank::bit_cast<T>(vrank::Bits<T>{vrank::Layout<T>::kInfinity - 1}));
  const double smallest = vrank::widen(vrank::bit_cast<T>(vrank::Bits<T>{1}));
  Job<T> job(between(1, below(4) == 0 ? 300 : 16), between(1, 48), below(2) == 0);
  const Index kind = below(7);
  job.fill([&] {
    switch (kind) {
      case 0: return std::exp(normal() * 3);
      case 1: return normal() * smallest * std::exp2(below(14));
      case 2: return std::clamp(normal() * (largest / 8), -largest, largest);
      case 3: return normal() * (below(40) == 0 ? INFINITY : 1);
      case 4: return normal() * std::exp2(between(-12, 12));
      default: return normal();
    }
  });
  // Heavy cancellation: large values that come back with the other sign.
  for (Index rank = 1; kind == 5 && rank < job.ranks; rank += 2) {
    for (std::size_t c = 0; c < job.rows[0].size(); ++c) {
      if (below(4) != 0)
        job.rows[rank][c] = -(job.rows[rank - 1][c] = in<T>(job.rows[rank - 1][c] * 4096));
    }
  }
  score.add(job, {job.reduce()}, true);
}

/// One element's change must be larger than the bound, which this overestimates.
template <class T>
bool exceeds_bound(const Job<T>& job, Index column, double before, double after) {
  double magnitude = 0;
  for (const Values& row : job.rows) magnitude += std::abs(row[column]);
  const auto count = static_cast<double>(job.ranks);
  const double bound = (count + 3) * std::exp2(-vrank::Layout<T>::kMantissaBits - 1) * magnitude /
                       (job.mean ? count : 1);
  return !(std::abs(after - before) <= 2.1 * bound);
}

template <class T>
void try_fault(Fault fault, Index ranks, Index columns, Score& score) {
  Job<T> job(ranks, columns, fault != Fault::kPaddingLeak && below(2) == 0);
  job.fill(normal);
  const Index rank = below(ranks);
  Index column = below(columns);
  if (fault == Fault::kPaddingLeak) {
    for (Index& length : job.lengths) length = below(columns - 8);
  }
  if (fault == Fault::kNanDropped) job.rows[rank][column] = NAN;
  std::map<Index, int> times;
  if (fault == Fault::kMissingRank || fault == Fault::kDoubledRank)
    times[rank] = fault == Fault::kMissingRank ? 0 : 2;
  std::vector<Values> results = {job.reduce(times, fault != Fault::kPaddingLeak)};
  Values& result = results[0];
  const auto flipped = [](double x, Index bit) -> double {
    using Word = vrank::Bits<T>;
    return vrank::widen(vrank::bit_cast<T>(
        static_cast<Word>(vrank::bit_cast<Word>(vrank::convert<T>(x)) ^ Word{1} << bit)));
  };
  if (fault == Fault::kScaled) {
    const auto count = static_cast<double>(ranks);
    const double factor =
        std::array{count, 1 / count, 2., 0.5, -1., count / (count - 1)}.at(below(6));
    for (double& x : result) x = in<T>(x * factor);
  } else if (fault == Fault::kUnwritten) {
    const Index from = below(2) == 0 ? 0 : below(columns - 8);
    const Index kind = below(3);
    for (Index c = from; c < columns; ++c)
      result[c] = kind == 0 ? 0 : kind == 1 ? NAN : job.rows[rank][c];
    if (kind == 2 && ranks == 2 && !job.mean)
      times[1 - rank] = 0;  // the same as leaving the other out
  } else if (fault == Fault::kShifted) {
    std::ranges::rotate(
        result,
        result.begin() + std::array{Index{1}, columns - 1, between(1, columns - 1)}.at(below(3)));
  } else if (fault == Fault::kBitFlip) {
    double after = result[column];
    // A NaN would lose its bits on the way through this file.
    while (std::isnan(after) || !exceeds_bound(job, column, result[column], after))
      after = flipped(result[column = below(columns)], below(8 * sizeof(T)));
    result[column] = after;
  } else if (fault == Fault::kNanDropped) {
    result[column] = in<T>(normal());
  } else if (fault == Fault::kRanksDiffer) {
    results.resize(ranks, Values(result));
    for (Index c = column; c < columns; c += between(1, 100))
      results[rank][c] = flipped(results[rank][c], 0);
  }
  const vrank::oracle::Cause cause = score.add(job, results, false).cause;
  const bool as_missing =
      fault == Fault::kUnwritten && !times.empty() && cause.kind == Fault::kMissingRank;
  const bool right_rank = !cause.rank || times.contains(*cause.rank);
  score.named += (cause.kind == fault || as_missing) && right_rank ? 1 : 0;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a crash is report enough
  const Index count = argc > 1 ? std::stoll(argv[1]) : 100'000;
  bits.seed(argc > 2 ? std::stoull(argv[2]) : 1);
  fmt::print(
      "| results | trials | flagged | undecided | right cause | flagged by allclose 1e-4 | 1e-2 "
      "|\n");
  fmt::print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |\n");

  Score correct;
  for (Index i = 0; i < count; ++i)
    vrank::visit_float(vrank::kDTypes.at(i % 4),
                       [&]<class T>(std::type_identity<T>) { try_correct<T>(correct); });
  correct.print("correct, all kinds", true);

  Score faulty;
  for (auto kind = static_cast<int>(Fault::kMissingRank);
       kind <= static_cast<int>(Fault::kRanksDiffer); ++kind) {
    const auto fault = static_cast<Fault>(kind);
    Score score;
    for (Index i = 0; i < count / 200; ++i) {
      try_fault<float>(fault, between(2, 64), between(64, 1024), score);
      try_fault<vrank::BFloat16>(fault, between(2, 8), between(64, 1024), score);
    }
    score.print(name_of(fault), false);
    faulty.add(score);
  }
  faulty.print("all faults", false);

  Score wide_correct;
  Score wide_faulty;
  for (Index i = 0; i < count / 250; ++i) {
    const auto ranks = static_cast<Index>(64 * std::exp2(static_cast<double>(below(33)) / 8));
    Job<vrank::BFloat16> job(ranks, 4096, i % 2 == 0);
    job.fill(normal);
    wide_correct.add(job, {job.reduce()}, true);
    try_fault<vrank::BFloat16>(i % 2 == 0 ? Fault::kMissingRank : Fault::kDoubledRank, ranks, 4096,
                               wide_faulty);
  }
  wide_correct.print("correct, bfloat16 at 64 to 1024 ranks", true);
  wide_faulty.print("missing or doubled rank there", false);

  const bool met = correct.flagged + wide_correct.flagged == 0 && faulty.flagged == faulty.trials &&
                   faulty.percent(faulty.named) >= 95 &&
                   wide_faulty.percent(wide_faulty.named) >= 95 &&
                   wide_correct.percent(wide_correct.undecided) < 1;
  return met ? 0 : 1;
}
