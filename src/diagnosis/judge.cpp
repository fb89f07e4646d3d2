#include <vrank/diagnosis/judge.hpp>

#include <algorithm>
#include <cstring>

#include <vrank/packed/on_host.hpp>

namespace vrank::diagnosis {

using oracle::Finding;

oracle::Claim Standard::claim(Range units, Range holders) const {
  return {.pattern = collective.pattern,
          .op = collective.op(),
          .input = collective.input,
          .output = collective.output,
          .units = units,
          .holders = holders,
          .results = {.same_bits = same_bits, .confirmed = confirmed},
          .wire = wire,
          .scale = scale};
}

Finding judge(const Standard& standard, const Inputs& inputs, Range units, Range holders,
              const std::byte* got, Index accused) {
  packed::Collective defined = standard.collective;
  defined.rounding = nullptr;
  // A scaled result has no bits that it should match.
  const Index wanted = standard.scale != 1 ? 0 : standard.collective.rounding ? 2 : 1;
  const Index bytes = defined.bytes(units);
  const packed::Scratch computed(inputs.engine, wanted * bytes);
  if (wanted > 0) packed::run(inputs.engine, defined, inputs.on_engine, units, computed.get());
  if (wanted > 1)
    packed::run(inputs.engine, standard.collective, inputs.on_engine, units,
                computed.get() + bytes);
  const packed::OnHost results(inputs.engine, computed.get(), wanted * bytes);

  oracle::Claim claim = standard.claim(units, holders);
  claim.results.got = got;
  claim.results.accused = accused;
  if (wanted > 0) claim.results.defined = results.bytes().data();
  if (wanted > 1) claim.results.replayed = results.bytes().data() + bytes;
  return oracle::judge(claim, inputs.on_host);
}

std::size_t most_trusted(std::span<const Finding> findings, std::span<const Index> votes) {
  const auto standing = [&](std::size_t copy) {
    return std::tuple(findings[copy].fails(), -votes[copy], findings[copy].verdict);
  };
  std::size_t trusted = 0;
  for (std::size_t copy = 1; copy < findings.size(); ++copy) {
    if (standing(copy) < standing(trusted)) trusted = copy;
  }
  return trusted;
}

Finding differences(std::span<const std::byte> copy, const std::byte* trusted, Index element_size,
                    const std::function<oracle::Element(Index)>& describe) {
  Finding finding;
  for (Index at = 0; at < std::ssize(copy); at += element_size) {
    if (std::memcmp(&copy[at], trusted + at, element_size) == 0 || finding.wrong++ > 0) continue;
    finding.verdict = oracle::Verdict::kWrong;
    finding.ground = oracle::Ground::kRanksDiffer;
    finding.cause.kind = oracle::Cause::Kind::kRanksDiffer;
    finding.first = describe(at);
    if (size_of(finding.first.dtype) == element_size)
      finding.first.due_bits = oracle::element_at(finding.first.dtype, trusted + at, 0).bits;
  }
  finding.compared = finding.wrong;  // those that agree count once, with the trusted copy
  return finding;
}

Finding judge_copies(std::span<const std::vector<std::byte>> copies, Index element_size,
                     const std::function<Finding(Index)>& judge_copy,
                     const std::function<oracle::Element(Index, Index)>& describe) {
  const Index count = std::ssize(copies);
  if (std::ranges::count(copies.subspan(1), copies[0]) == count - 1) return judge_copy(0);
  std::vector<Finding> findings;
  std::vector<Index> votes;
  for (Index copy = 0; copy < count; ++copy) {
    const Index twin = std::ranges::find(copies, copies[copy]) - copies.begin();
    findings.push_back(twin < copy ? findings[twin] : judge_copy(copy));
    votes.push_back(twin < copy ? votes[twin] : std::ranges::count(copies, copies[copy]));
  }
  const std::size_t trusted = most_trusted(findings, votes);
  Finding finding = findings[trusted];
  for (Index copy = 0; copy < count; ++copy) {
    Finding differing = differences(copies[copy], copies[trusted].data(), element_size,
                                    [&](Index byte) { return describe(copy, byte); });
    differing.max_abs_error = findings[copy].max_abs_error;
    finding.merge(differing);
  }
  return finding;
}

}  // namespace vrank::diagnosis
