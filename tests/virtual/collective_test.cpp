// Properties of every collective, op and dtype, on seeded random shapes.
#include <vrank/oracle/judge.hpp>

#include "../support/engines.hpp"
#include "../support/trial.hpp"

namespace vrank::testing {
namespace {

class Collectives : public OnEngine {
 protected:
  /// Within the oracle's bound, and with the bits of the plainest engine.
  void expect_right(const Trial& trial) {
    SCOPED_TRACE(trial.name());
    const Bytes got = trial.run(engine());
    const oracle::Finding finding = trial.judge(trial.collective.pattern.units(), got, got);
    EXPECT_EQ(finding.verdict, oracle::Verdict::kIdentical)
        << "index " << finding.first.index << ": got " << finding.first.got << ", exact "
        << finding.first.exact;
    EXPECT_EQ(finding.compared * size_of(trial.collective.output), std::ssize(got));
    if (trial.has_defined_bits()) {
      EXPECT_TRUE(same_bits(got, trial.run(*plain_), size_of(trial.collective.output)));
    }
  }

 private:
  std::unique_ptr<packed::Engine> plain_ = packed::make_cpu_engine({1, InstructionSet::kBaseline});
};
VRANK_ON_ALL_ENGINES(Collectives);

TEST_P(Collectives, EveryOpAndDTypeIsRightOnShortWideAndTallShapes) {
  Random random(1);
  for (const DType dtype : kDTypes) {
    for (const packed::Reduction& reduction : packed::reductions_on(dtype)) {
      for (const auto& [ranks, columns] : {std::pair(1, 37), {7, 333}, {45, 131}, {2500, 3}}) {
        expect_right({{{Kind::kAllReduce, ranks, columns}, reduction}, random});
      }
      expect_right({{{Kind::kScan, 75, 19}, reduction}, random});
    }
  }
}

TEST_P(Collectives, RandomTrialsAreRight) {
  Random random(2);
  for (int i = 0; i < 600 && !HasFailure(); ++i) {
    const Index ranks = random.size(5000);
    expect_right(random_trial(random, ranks, random.one_in(40) ? 0 : random.size(40000 / ranks)));
  }
}

TEST_P(Collectives, ShapesLargeEnoughToBeSplitAreRight) {
  Random random(3);
  const std::vector<std::pair<Index, Index>> shapes = {
      {2, 300001},  {8, 131072}, {5, 140003}, {17, 40001}, {256, 4096},
      {1001, 1000}, {20011, 50}, {131072, 8}, {300001, 3}, {1000003, 1}};
  for (const auto& [ranks, columns] : shapes) {
    const Pattern pattern(Kind::kAllReduce, ranks, columns);
    for (const DType dtype : {DType::kUInt8, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
      const packed::Reduction& sum = packed::find_reduction("sum", dtype);
      expect_right(
          {{pattern, random.one_in(2) ? sum : random.pick(packed::reductions_on(dtype))}, random});
    }
    const packed::Reduction& sum = packed::find_reduction("sum", kDTypes.at(random.below(8)));
    expect_right({{pattern, sum}, random, random.one_in(2) ? Masking::kMask : Masking::kLengths});
    if (columns < 100) expect_right({{{Kind::kScan, ranks / 8, columns}, sum}, random});
    expect_right({{{Kind::kAllToAll, ranks, columns}, random.pick(kDTypes)}, random});
  }
}

TEST_P(Collectives, ArgmaxIsRightWhereRanksAreLiftedTogether) {
  Random random(9);
  for (const DType dtype : {DType::kInt8, DType::kBFloat16, DType::kUInt32, DType::kFloat64}) {
    for (const auto& [ranks, columns] : {std::pair(4, 70001), {8, 70001}, {8501, 257}, {730003, 3}})
      expect_right(
          {{{Kind::kAllReduce, ranks, columns}, packed::find_reduction("argmax", dtype)}, random});
  }
}

TEST_P(Collectives, AllToAllOfNarrowBlocksIsRight) {
  Random random(8);
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    const Index block = random.size(70);
    const Index ranks = 2 + random.below(500 / ceil_power(block / 8));
    const Index columns = ranks * block + (random.one_in(2) ? 0 : random.below(ranks));
    expect_right({{{Kind::kAllToAll, ranks, columns}, random.pick(kDTypes)}, random});
  }
}

TEST_P(Collectives, ShapesThatOutgrowTheCacheAreRight) {
  Random random(7);
  for (const auto& [dtype, op, columns] : {std::tuple(DType::kInt8, "sum", 3),
                                           {DType::kInt16, "max", 101},
                                           {DType::kFloat32, "mean", 33},
                                           {DType::kFloat32, "sum", 1001},
                                           {DType::kFloat64, "argmax", 2},
                                           {DType::kFloat32, "sum", 250007}}) {
    const Index ranks = (Index{17} << 20) / (columns * size_of(dtype)) + 2;
    expect_right({{{Kind::kAllReduce, ranks, columns}, packed::find_reduction(op, dtype)}, random});
  }
}

TEST_P(Collectives, TilesAndPartsGiveTheBitsOfTheWhole) {
  Random random(4);
  for (int i = 0; i < 300 && !HasFailure(); ++i) {
    const Index ranks = random.size(300);
    const Trial trial = random_trial(random, ranks, random.size(6000 / ranks));
    SCOPED_TRACE(trial.name());
    const packed::Collective& collective = trial.collective;
    const Index units = collective.pattern.units().size();
    const Range part = collective.pattern.units().slice(random.one_in(2) ? 0 : random.below(units),
                                                        random.size(2 * units));
    const Trial::Placed placed = trial.place(engine());
    Tiled source(placed.rows, 8 * random.size(200), {0, ranks});
    const Bytes got = trial.capture(engine(), part, [&](std::byte* out) {
      packed::run(engine(), collective, source, part, out);
    });
    const Bytes whole = trial.run(engine());
    const auto first = whole.begin() + collective.bytes({0, part.begin});
    EXPECT_TRUE(
        same_bits(got, {first, first + collective.bytes(part)}, size_of(collective.output)));
  }
}

TEST_P(Collectives, AMeshInOneFoldGivesTheBitsOfEachGroupByItself) {
  Random random(5);
  for (int i = 0; i < 60; ++i) {
    const Mesh mesh(
        {random.size(i % 10 == 5 ? 300 : 9), random.size(i % 10 == 0 ? 3000 : 40), random.size(5)},
        i % 5 == 0 ? 1 : random.below(3));
    const Index columns = random.size(50);
    const DType dtype = random.pick(kDTypes);
    const packed::Reduction reduction = random.pick(packed::reductions_on(dtype));
    const packed::Buffer input = engine().allocate(mesh.ranks() * columns * size_of(dtype));
    engine().generate({dtype, random.bits(), {0, mesh.ranks()}, 1, {0, columns}, input.get()});
    const Rows rows = Rows::dense(input.get(), mesh.ranks(), columns, size_of(dtype));
    const Index pitch = columns * size_of(reduction.output);
    const OnEngineMemory together(engine(), Bytes(mesh.groups() * pitch));
    const OnEngineMemory apart(engine(), Bytes(mesh.groups() * pitch, std::byte{1}));
    packed::reduce_groups(engine(), reduction, mesh, rows, together.get());
    for (Index group = 0; group < mesh.groups(); ++group) {
      const Range members = Range{0, mesh.members()}.shifted(mesh.rank_of(group, 0));
      packed::run(engine(), {{Kind::kAllReduce, mesh.members(), columns}, reduction},
                  rows.view(members, {0, columns}, mesh.stride()), apart.get() + group * pitch);
    }
    EXPECT_TRUE(same_bits(together.download(), apart.download(), size_of(reduction.output)))
        << reduction.name;
  }
}

TEST_P(Collectives, ManySmallGroupsGiveTheBitsOfThePlainestEngine) {
  Random random(10);
  const auto plain = packed::make_cpu_engine({1, InstructionSet::kBaseline});
  for (const auto& [members, columns] : {std::pair(6, 1),
                                         {8, 1},
                                         {3, 2},
                                         {2, 13},
                                         {20, 2},
                                         {100, 1},
                                         {1002, 1},
                                         {75, 3},
                                         {11, 64},
                                         {300, 40}}) {
    const Mesh mesh({2'200'000 / (members * columns) + 1, members}, 1);
    const packed::Reduction& reduction =
        packed::find_reduction(random.one_in(3) ? "argmax" : "sum", kDTypes.at(random.below(4)));
    const auto result_on = [&, width = columns](packed::Engine& on) {
      const packed::Buffer input = on.allocate(mesh.ranks() * width * size_of(reduction.input));
      on.generate({reduction.input, 1, {0, 1}, 1, {0, mesh.ranks() * width}, input.get()});
      const OnEngineMemory out(on, Bytes(mesh.groups() * width * size_of(reduction.output)));
      packed::reduce_groups(on, reduction, mesh,
                            Rows::dense(input.get(), mesh.ranks(), width, size_of(reduction.input)),
                            out.get());
      return out.download();
    };
    EXPECT_TRUE(same_bits(result_on(engine()), result_on(*plain), size_of(reduction.output)))
        << reduction.name << " of " << members << " x " << columns;
  }
}

/// The order as the manual words it: adjacent pairs, level by level, an odd one carried up.
template <class Real>
Real sum_by_levels(std::vector<Real> level) {
  while (level.size() > 1) {
    std::vector<Real> next;
    for (std::size_t i = 0; i < level.size(); i += 2)
      next.push_back(i + 1 < level.size() ? level[i] + level[i + 1] : level[i]);
    level = next;
  }
  return level[0];
}

TEST_P(Collectives, SumsMeansAndScansFollowTheDocumentedTree) {
  Random random(6);
  for (int i = 0; i < 120 && !HasFailure(); ++i) {
    const DType dtype = kDTypes.at(i % 4);
    const bool mean = random.one_in(2);
    const bool scan = random.one_in(3);
    const Index ranks = random.size(scan ? 200 : 3000);
    const Index columns = random.size(5);  // too few to hold special values
    const Trial trial({{scan ? Kind::kScan : Kind::kReduce, ranks, columns},
                       packed::find_reduction(mean ? "mean" : "sum", dtype)},
                      random);
    visit(dtype, [&]<class T>(std::type_identity<T>) {
      if constexpr (Float<T>) {
        std::vector<T> expected;
        std::vector<std::vector<Wide<T>>> seen(columns);
        for (Index rank = 0; rank < ranks; ++rank) {
          for (Index c = 0; c < columns; ++c) {
            seen[c].push_back(
                static_cast<Wide<T>>(oracle::element_at(dtype, trial.on_host().at(rank), c).got));
            if (!scan && rank + 1 < ranks) continue;
            expected.push_back(
                narrow<T>(sum_by_levels(seen[c]) / static_cast<Wide<T>>(mean ? rank + 1 : 1)));
          }
        }
        EXPECT_TRUE(same_bits(trial.run(engine()), bytes_of(expected), sizeof(T))) << trial.name();
      }
    });
  }
}

TEST_P(Collectives, ScratchIsSmallAndTakenOnce) {
  for (const auto& [ranks, columns] :
       {std::pair(8, 1 << 22), {8192, 4096}, {1 << 18, 128}, {1 << 23, 4}}) {
    const Index bytes = Index{4} * ranks * columns;
    const packed::Buffer input = engine().allocate(bytes);
    const packed::Buffer out = engine().allocate(Index{4} * columns);
    engine().fill(input.get(), std::byte{1}, bytes);
    const auto run = [&, rows = Rows::dense(input.get(), ranks, columns, 4)] {
      packed::run(engine(),
                  {{Kind::kAllReduce, rows.count, rows.columns},
                   packed::find_reduction("mean", DType::kFloat32)},
                  rows, out.get());
      engine().wait();
      return engine().scratch_bytes();
    };
    const Index before = engine().scratch_bytes();
    const Index after = run();
    EXPECT_LT(after - before, bytes / 20);
    EXPECT_EQ(run(), after);
  }
}

TEST_P(Collectives, GeneratedValuesDependOnSeedRankAndIndexAlone) {
  const auto plain = packed::make_cpu_engine({1, InstructionSet::kBaseline});
  constexpr Index kColumns = 5003;
  for (const DType dtype : kDTypes) {
    const Index size = size_of(dtype);
    Bytes whole(9 * kColumns * size);
    plain->generate({dtype, 7, {0, 9}, 1, {0, kColumns}, whole.data()});
    const Rows part =
        Rows::dense(whole.data(), 9, kColumns, size).view({1, 4}, {3, kColumns - 2}, 3);
    Bytes expected(part.bytes());
    plain->copy_rows(part, expected.data(), part.row_bytes());
    for (const std::uint64_t seed : {7, 8}) {
      const OnEngineMemory out(engine(), Bytes(part.bytes()));
      engine().generate({dtype, seed, {1, 4}, 3, {3, kColumns - 2}, out.get()});
      EXPECT_EQ(out.download() == expected, seed == 7) << name_of(dtype);
    }
  }
}

}  // namespace
}  // namespace vrank::testing
