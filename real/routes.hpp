// The ways in which a team runs a collective.
#pragma once

#include <vrank/real/team.hpp>

namespace vrank::real {

/// One process's side of one collective.
struct Call {
  packed::Engine& engine;
  Communicator& library;
  Window* window;  ///< may be null
  const packed::Collective& collective;
  Source& source;
  std::byte* out;

  const Pattern& pattern = collective.pattern;
  int self = library.process();
  int processes = library.processes();
  RankBlocks blocks = {pattern.ranks, processes};

  /// The units of the result that `process` ends up with.
  [[nodiscard]] Range held_by(int process) const { return pattern.held_by(blocks[process]); }
};

/// Why the library cannot do the arithmetic of a reducing collective, if it cannot.
std::optional<std::string> library_obstacle(const Communicator& library,
                                            const packed::Collective& collective);
void reduce_in_library(const Call& call);
/// The one call that `reduce_in_library` makes, where it has no local step; else null.
std::function<void()> sole_library_call(const Call& call);
void reduce_in_order(const Call& call);
void scan_in_order(const Call& call);
/// The collectives without arithmetic are the same on both routes.
void move(const Call& call);

/// How many bytes of its rows a process sends at a time. This bounds the extra memory.
inline Index piece_bytes(const packed::Engine& engine) {
  return Index{engine.on_host() ? 4 : 128} << 20;
}

/// The rows that the processes give, and which of their columns each of them is to get.
struct Transposition {
  std::function<Range(int process)> rows;
  std::function<Range(int process)> columns;
  Index element_size = 0;
};

/// Sends each process its columns of this one's rows, and receives this one's columns of all rows
/// into `inbox`. `stage` gives dense rows for some columns, writing them to `space` if it must.
void transpose(const Call& call, const Transposition& layout,
               const std::function<const std::byte*(Range columns, std::byte* space)>& stage,
               std::byte* inbox);

/// A `stage` of this process's input rows, with zeros in masked slots.
const std::byte* stage_inputs(const Call& call, Range columns, std::byte* space);

}  // namespace vrank::real
