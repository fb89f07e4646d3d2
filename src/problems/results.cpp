#include "results.hpp"

#include <algorithm>
#include <cstring>

#include <vrank/diagnosis/judge.hpp>

#include "digest.hpp"

namespace vrank::problems {
namespace {

using oracle::Finding;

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
    finding.merge(diagnosis::differences(own, theirs.data(), replica.element_size, [&](Index byte) {
      return replica.describe(piece.begin + byte);
    }));
  });
  return finding;
}

}  // namespace

void hand_over(real::HostCommunicator* world, int from, Index bytes,
               const std::function<void(Range, const Sink&)>& give, const Sink& sink) {
  const int self = world != nullptr ? world->process() : 0;
  const Sink send = [&](std::span<const std::byte> piece) { world->send(0, piece); };
  std::vector<std::byte> received;
  for_each_slice({0, bytes}, kPieceBytes, [&](Range piece) {
    if (self == from) return give(piece, self == 0 ? sink : send);
    if (self != 0) return;
    received.resize(piece.size());
    world->receive(from, received);
    sink(received);
  });
}

Finding merge_findings(real::HostCommunicator* processes, const Finding& own) {
  Finding merged;
  for (const Finding& finding : join_values(processes, std::vector{own})) merged.merge(finding);
  merged.settle();
  return merged;
}

Finding judge_replicas(real::HostCommunicator* processes, const Replica& replica) {
  if (processes == nullptr) return replica.judge(true);
  Digest digest;
  digest.add(replica.bytes);
  const std::vector<std::string> digests = processes->share(digest.hex());
  if (std::ranges::count(digests, digests[0]) == processes->processes())
    return replica.judge(false);

  Finding own = replica.judge(true);
  std::vector<Index> votes;
  votes.reserve(digests.size());
  for (const std::string& one : digests) votes.push_back(std::ranges::count(digests, one));
  const auto trusted =
      static_cast<int>(diagnosis::most_trusted(join_values(processes, std::vector{own}), votes));
  Finding differing = differences(*processes, replica, digests, trusted);
  if (!differing.fails()) return processes->process() == trusted ? own : Finding{};
  differing.max_abs_error = own.max_abs_error;
  return differing;
}

}  // namespace vrank::problems
