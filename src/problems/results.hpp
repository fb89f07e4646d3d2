// Results that are spread over processes.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <vrank/packed/on_host.hpp>
#include <vrank/problems/problem.hpp>

namespace vrank::problems {

/// Results travel in pieces of this size, so that no process needs room for another's.
inline constexpr Index kPieceBytes = Index{4} << 20;

/// Brings `bytes` from one process to `sink` on process 0. There, `give` hands out each piece.
void hand_over(real::HostCommunicator* world, int from, Index bytes,
               const std::function<void(Range piece, const Sink& take)>& give, const Sink& sink);

/// Fills a result with a pattern that no correct collective leaves behind: NaN in every float type.
inline void poison(packed::Engine& engine, std::byte* data, Index bytes) {
  engine.fill(data, std::byte{0xff}, bytes);
}

/// The findings of all processes as one.
oracle::Finding merge_findings(real::HostCommunicator* processes, const oracle::Finding& own);

/// This process's copy of a result that every process should hold bit for bit.
struct Replica {
  std::span<const std::byte> bytes;
  /// Judges the whole copy, or only this process's share of the work.
  std::function<oracle::Finding(bool whole)> judge;
  /// The element that holds a byte, with its rank, exact value and bound.
  std::function<oracle::Element(Index byte)> describe;
  Index element_size = 1;
};

/// This process's part of the finding. Called by all.
oracle::Finding judge_replicas(real::HostCommunicator* processes, const Replica& replica);

}  // namespace vrank::problems
