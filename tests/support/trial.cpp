#include "trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <vrank/oracle/judge.hpp>

namespace vrank::testing {
namespace {

constexpr std::byte kPoison{0xff};

template <Float T>
T random_float(Random& random, bool special, bool near_one) {
  using L = Layout<T>;
  if (special && random.one_in(8)) {
    const std::array<Bits<T>, 6> sizes = {
        0, 1, L::kInfinity - 1, L::kInfinity - 1, L::kInfinity, L::kInfinity + 5};
    return bit_cast<T>(
        static_cast<Bits<T>>(random.pick(sizes) | (random.one_in(2) ? L::kSign : 0)));
  }
  const double uniform = static_cast<double>(static_cast<std::int64_t>(random.bits())) * 0x1p-63;
  return narrow<T>(
      static_cast<Wide<T>>(near_one ? 1 + uniform / 64 : uniform * (1 << random.below(4))));
}

}  // namespace

Index Random::size(Index most) {
  const Index power = Index{1} << below(log2_of(floor_power(most)) + 1);
  return one_in(3) ? power : std::min(most, power + below(power));
}

OnEngineMemory::OnEngineMemory(packed::Engine& engine, const Bytes& bytes)
    : engine_(engine), size_(std::ssize(bytes)), buffer_(engine.allocate(size_)) {
  engine.copy(buffer_.get(), bytes.data(), size_);
}

Bytes OnEngineMemory::download() const {
  Bytes bytes(size_);
  engine_.download(bytes.data(), buffer_.get(), size_);
  return bytes;
}

Rows Tiled::fetch(Range ranks, Range columns) {
  EXPECT_TRUE(allowed_.begin <= ranks.begin && ranks.end <= allowed_.end)
      << "fetched another process's ranks";
  return rows_.view(ranks, columns);
}

Trial::Trial(packed::Collective what, Random& random, Masking masking)
    : collective(std::move(what)),
      masking_(masking),
      offset_(random.one_in(2) ? random.below(16) : 0),
      stride_(collective.pattern.columns + (random.one_in(4) ? random.below(9) : 0)) {
  const Index ranks = collective.pattern.ranks;
  const Index columns = collective.pattern.columns;
  std::vector<Index> lengths(ranks, columns);
  if (masking == Masking::kLengths) {
    for (Index& length : lengths) length = random.below(columns + 1);
    mask_ = bytes_of(lengths);
  } else if (masking == Masking::kMask) {
    mask_.resize(offset_ + (ranks - 1) * stride_ + columns);
    for (std::byte& flag : mask_)
      flag = std::byte{random.one_in(3) ? std::uint8_t{0} : std::uint8_t{1}};
  }
  data_.assign((offset_ + (ranks - 1) * stride_ + columns) * size_of(collective.input), kPoison);
  const bool near_one = collective.reduction && collective.reduction->name == "prod";
  visit(collective.input, [&]<class T>(std::type_identity<T>) {
    for (Index rank = 0; rank < ranks; ++rank) {
      for (Index column = 0; column < lengths[rank]; ++column) {
        const Index at = offset_ + rank * stride_ + column;
        if (masking == Masking::kMask && mask_[at] == std::byte{0}) continue;
        T value;
        if constexpr (Float<T>) {
          value = random_float<T>(random, column % 7 == 5, near_one);
        } else {
          // Sparse, dense and odd columns keep ORs, ANDs and products from settling.
          const std::uint64_t rare = random.one_in(ranks) ? random.bits() : 0;
          const std::array<std::uint64_t, 4> kinds = {random.bits(), rare, ~rare,
                                                      random.bits() | 1};
          value = static_cast<T>(kinds.at(column % 4) & (std::is_same_v<T, bool> ? 1 : ~0ULL));
        }
        std::memcpy(&data_[at * sizeof(T)], &value, sizeof(T));
      }
    }
  });
}

Rows Trial::rows_in(const std::byte* data, const std::byte* mask) const {
  const Index size = size_of(collective.input);
  Rows rows = {data + offset_ * size, collective.pattern.ranks, collective.pattern.columns, size,
               stride_ * size};
  if (masking_ == Masking::kMask)
    rows.mask = {reinterpret_cast<const std::uint8_t*>(mask) + offset_, stride_};
  if (masking_ == Masking::kLengths) rows.mask.lengths = reinterpret_cast<const Index*>(mask);
  return rows;
}

Trial::Placed Trial::place(packed::Engine& engine) const {
  Placed placed = {{engine, data_}, {engine, mask_}, {}};
  placed.rows = rows_in(placed.data.get(), placed.mask.get());
  return placed;
}

Bytes Trial::capture(packed::Engine& engine, Range units,
                     const std::function<void(std::byte*)>& work) const {
  const Index before = offset_ * size_of(collective.output);
  const Index bytes = collective.bytes(units);
  constexpr Index kAfter = 64;
  const OnEngineMemory out(engine, Bytes(before + bytes + kAfter, kPoison));
  work(out.get() + before);
  const Bytes all = out.download();
  EXPECT_EQ(std::count(all.begin(), all.begin() + before, kPoison) +
                std::count(all.end() - kAfter, all.end(), kPoison),
            before + kAfter)
      << "wrote outside the output";
  return {all.begin() + before, all.end() - kAfter};
}

Bytes Trial::run(packed::Engine& engine) const {
  const Placed placed = place(engine);
  return capture(engine, collective.pattern.units(),
                 [&](std::byte* out) { packed::run(engine, collective, placed.rows, out); });
}

oracle::Finding Trial::judge(Range units, const Bytes& got, const Bytes& defined) const {
  Resident input(on_host());
  return oracle::judge({collective.pattern,
                        collective.reduction ? collective.reduction->name : "",
                        collective.input,
                        collective.output,
                        units,
                        {0, collective.pattern.ranks},
                        {got.data(), defined.data()}},
                       input);
}

bool Trial::has_defined_bits() const {
  return !collective.reduction || collective.reduction->name != "logsumexp";
}

std::string Trial::name() const {
  const Pattern& pattern = collective.pattern;
  return fmt::format("kind {} {} {}, {} x {}, stride {}, offset {}, masking {}, root {}",
                     static_cast<int>(pattern.kind),
                     collective.reduction ? collective.reduction->name : "",
                     name_of(collective.input), pattern.ranks, pattern.columns, stride_, offset_,
                     static_cast<int>(masking_), pattern.root);
}

Pattern random_pattern(Random& random, Kind kind, Index ranks, Index columns) {
  std::optional<std::vector<Index>> counts;
  if ((gathers(kind) || cuts_rows(kind)) && ranks <= 64 && random.one_in(2)) {
    counts.emplace(ranks);
    Index left = columns;
    for (Index& count : *counts) {
      count = random.one_in(4) ? 0 : random.below((gathers(kind) ? columns : left / 2) + 1);
      left -= count;
    }
    if (cuts_rows(kind)) (*counts)[random.below(ranks)] += left;
  }
  return {kind, ranks, columns, random.below(ranks), counts};
}

Trial random_trial(Random& random, Index ranks, Index columns) {
  // Half of them reduce, since those have the most ways to go wrong.
  const auto kind = static_cast<Kind>(random.below(random.one_in(3) ? 4 : 9));
  const Pattern pattern = random_pattern(random, kind, ranks, columns);
  const DType dtype = random.one_in(2) ? kDTypes.at(random.below(4)) : random.pick(kDTypes);
  if (!reduces(kind)) return {{pattern, dtype}, random};
  if (kind != Kind::kScan && dtype != DType::kBool && random.one_in(4)) {
    return {{pattern, packed::find_reduction("sum", dtype)},
            random,
            random.one_in(2) ? Masking::kMask : Masking::kLengths};
  }
  return {{pattern, random.pick(packed::reductions_on(dtype))}, random};
}

::testing::AssertionResult same_bits(const Bytes& got, const Bytes& expected, Index element_size) {
  if (got == expected) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << "the bits differ, first in element "
         << (std::ranges::mismatch(got, expected).in1 - got.begin()) / element_size;
}

}  // namespace vrank::testing
