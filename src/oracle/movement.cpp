// Moving data keeps every bit, so each element of the input is looked up where it should be.
#include <algorithm>
#include <cstring>

#include "expected.hpp"

namespace vrank::oracle {
namespace {

/// Compares `count` elements of the input with the results from `index` on.
void compare(const Claim& claim, const std::byte* given, Index index, Index count,
             Finding& finding) {
  const Index size = size_of(claim.input);
  const Index offset = (index - claim.pattern.elements(claim.units).begin) * size;
  finding.compared += count;
  for (const std::byte* result : {claim.results.defined, claim.results.got}) {
    if (std::memcmp(result + offset, given, count * size) == 0) continue;
    for (Index i = 0; i < count; ++i) {
      Element got = element_at(claim.input, result + offset, i);
      const Element sent = element_at(claim.input, given, i);
      if (got.bits == sent.bits) continue;
      got.index += index;
      got.exact = sent.got;
      got.due_bits = sent.bits;
      const Number error = std::abs(got.got - sent.got);
      finding.merge({.verdict = Verdict::kWrong,
                     .ground = result == claim.results.got ? Ground::kBound : Ground::kVirtual,
                     .wrong = 1,
                     .max_abs_error = std::isfinite(error) ? static_cast<double>(error) : 0,
                     .first = got});
    }
    return;
  }
}

}  // namespace

Finding judge_movement(const Claim& claim, Source& input) {
  const Pattern& pattern = claim.pattern;
  const Partition& blocks = pattern.blocks;
  Range ranks = {pattern.root, pattern.root + 1};
  Range columns = claim.units;
  if (gathers(pattern.kind)) {
    ranks = claim.units;
    columns = {0, pattern.columns};
  } else if (pattern.kind == Kind::kAllToAll) {
    ranks = {0, pattern.ranks};
    columns = blocks[claim.units];
  }
  Finding finding;
  const Index tile = input.tile_elements();
  for_each_slice(ranks, std::max<Index>(1, tile / columns.size()), [&](Range some) {
    for_each_slice(columns, tile, [&](Range part) {
      const Rows rows = input.fetch(some, part);
      const Index first_receiver = pattern.kind == Kind::kAllToAll ? blocks.part_of(part.begin) : 0;
      for (Index rank = some.begin; rank < some.end; ++rank) {
        // The columns of `run` that are in this tile belong at `index` and on.
        const auto place = [&](Range run, Index index) {
          const Index begin = std::max(run.begin, part.begin);
          const Index end = std::min(run.end, part.end);
          if (begin >= end) return;
          compare(claim, rows.at(rank - some.begin, begin - part.begin), index + begin - run.begin,
                  end - begin, finding);
        };
        if (gathers(pattern.kind)) {
          place({0, blocks[rank].size()}, blocks[rank].begin);
        } else if (pattern.kind == Kind::kAllToAll) {
          for (Index to = first_receiver; blocks.offset(to) < part.end; ++to) {
            place(blocks[to], pattern.ranks * blocks[to].begin + rank * blocks[to].size());
          }
        } else {
          place(part, part.begin);
        }
      }
    });
  });
  return finding;
}

}  // namespace vrank::oracle
