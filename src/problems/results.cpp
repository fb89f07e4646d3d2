#include "results.hpp"

#include <algorithm>
#include <cstring>

#include "digest.hpp"

namespace vrank::problems {
namespace {

using oracle::Finding;

std::vector<Finding> share_findings(real::HostCommunicator& processes, const Finding& own) {
  std::vector<Finding> findings;
  for (const std::string& bytes :
       processes.share({reinterpret_cast<const char*>(&own), sizeof(own)})) {
    std::memcpy(&findings.emplace_back(), bytes.data(), sizeof(Finding));
  }
  return findings;
}

/// Compares this process's copy with that of `trusted`, who sends it to each one that differs.
Finding differences(real::HostCommunicator& processes, const Replica& replica,
                    const std::vector<std::string>& digests, int trusted) {
  const int self = processes.process();
  Finding finding;
  std::vector<std::byte> theirs;
  for_each_slice({0, std::ssize(replica.bytes)}, kPieceBytes, [&](Range piece) {
    const auto own = replica.bytes.subspan(piece.begin, piece.size());
    for (int peer = 0; peer < processes.processes() && self == trusted; ++peer) {
      if (digests[peer] != digests[trusted]) processes.send(peer, own);
    }
    if (digests[self] == digests[trusted]) return;
    theirs.resize(own.size());
    processes.receive(trusted, theirs);
    for (Index at = 0; at < piece.size(); at += replica.element_size) {
      if (std::memcmp(&own[at], &theirs[at], replica.element_size) == 0) continue;
      if (finding.wrong++ == 0) finding.first = replica.describe(piece.begin + at);
      finding.verdict = oracle::Verdict::kWrong;
    }
  });
  return finding;
}

}  // namespace

OnHost::OnHost(packed::Engine& engine, const std::byte* data, Index bytes) : bytes_(data, bytes) {
  if (engine.on_host()) return;
  copy_.resize(bytes);
  engine.download(copy_.data(), data, bytes);
  bytes_ = copy_;
}

Finding merge_findings(real::HostCommunicator* processes, const Finding& own) {
  if (processes == nullptr) return own;
  Finding merged;
  for (const Finding& finding : share_findings(*processes, own)) merged.merge(finding);
  return merged;
}

Finding judge_replicas(real::HostCommunicator* processes, const Replica& replica) {
  if (processes == nullptr) return replica.judge(true);
  Digest digest;
  digest.add(replica.bytes);
  const std::vector<std::string> digests = processes->share(digest.hex());
  const auto votes = [&](int process) { return std::ranges::count(digests, digests[process]); };
  if (votes(0) == processes->processes()) return replica.judge(false);

  Finding own = replica.judge(true);
  const std::vector<Finding> findings = share_findings(*processes, own);
  // The odd ones out are those that differ from a right copy, and failing that from the majority.
  const auto standing = [&](int process) {
    return std::tuple(findings[process].fails(), -votes(process), findings[process].verdict);
  };
  int trusted = 0;
  for (int process = 1; process < processes->processes(); ++process) {
    if (standing(process) < standing(trusted)) trusted = process;
  }
  Finding differing = differences(*processes, replica, digests, trusted);
  if (!differing.fails()) return processes->process() == trusted ? own : Finding{};
  differing.cause = oracle::Cause::kRanksDiffer;
  differing.max_abs_error = own.max_abs_error;
  return differing;
}

}  // namespace vrank::problems
