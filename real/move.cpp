// The collectives that only move data.
#include <vector>

#include "routes.hpp"

namespace vrank::real {
namespace {

/// The pattern's blocks, put together by process, in bytes.
Partition bytes_by_process(const Call& call) {
  const Index size = size_of(call.collective.input);
  if (call.processes == call.pattern.ranks && call.pattern.blocks.is_even()) {
    return {call.pattern.blocks.total() * size, call.processes};
  }
  std::vector<Index> bytes(call.processes);
  for (int process = 0; process < call.processes; ++process) {
    bytes[process] = call.pattern.blocks[call.blocks[process]].size() * size;
  }
  return Partition(bytes);
}

/// The blocks of one process are not next to each other in another's rows, so they are regrouped.
void all_to_all_in_blocks(const Call& call) {
  const Pattern& pattern = call.pattern;
  const Index size = size_of(call.collective.input);
  const Range own = call.blocks[call.self];
  const packed::Scratch inbox(call.engine, call.collective.bytes(own));
  transpose(
      call,
      {[&](int process) { return call.blocks[process]; },
       [&](int process) { return pattern.blocks[call.blocks[process]]; }, size},
      [&](Range columns, std::byte* space) { return stage_inputs(call, columns, space); },
      inbox.get());
  packed::deal_rows(call.engine,
                    Rows::dense(inbox.get(), pattern.ranks, pattern.blocks[own].size(), size),
                    pattern.blocks, own, call.out);
}

}  // namespace

void move(const Call& call) {
  const Pattern& pattern = call.pattern;
  if (pattern.kind == Kind::kAllToAll && call.processes < pattern.ranks) {
    return all_to_all_in_blocks(call);
  }
  const Range own = call.blocks[call.self];
  const bool joins_rows = gathers(pattern.kind) && own.size() > 1;
  const packed::Scratch joined(call.engine, joins_rows ? call.collective.bytes(own) : 0);
  const std::byte* in = nullptr;
  if (joins_rows) {
    packed::run(call.engine, call.collective, call.source, own, joined.get());
    in = joined.get();
  } else if (gathers(pattern.kind)) {
    in = call.source.fetch(own, {0, pattern.blocks[own].size()}).data;
  } else if (const Index giver = has_root(pattern.kind) ? pattern.root : own.begin;
             own.contains(giver)) {
    in = call.source.fetch({giver, giver + 1}, {0, pattern.columns}).data;
  }
  call.library.move(pattern.kind, bytes_by_process(call), call.blocks.process_of(pattern.root), in,
                    call.out);
}

}  // namespace vrank::real
