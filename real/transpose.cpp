#include <vector>

#include "routes.hpp"

namespace vrank::real {

void transpose(const Call& call, const Transposition& layout,
               const std::function<const std::byte*(Range, std::byte*)>& stage, std::byte* inbox) {
  const Index column_bytes = layout.rows(call.self).size() * layout.element_size;
  const Index pitch = layout.columns(call.self).size() * layout.element_size;
  Index all_columns = 0;
  for (int peer = 0; peer < call.processes; ++peer) all_columns += layout.columns(peer).size();
  const packed::Scratch outbox(call.engine, all_columns * column_bytes);

  std::vector<Send> sends;
  std::vector<Receive> receives;
  std::byte* space = outbox.get();
  for (int step = 0; step < call.processes; ++step) {
    // Each process starts with another peer, so that none is swamped.
    const int peer = (call.self + step) % call.processes;
    const Range rows = layout.rows(peer);
    receives.push_back({peer, inbox + rows.begin * pitch, rows.size() * pitch});
    const Range columns = layout.columns(peer);
    if (columns.empty()) continue;
    sends.push_back({peer, stage(columns, space), columns.size() * column_bytes});
    space += sends.back().bytes;
  }
  call.library.exchange(sends, receives);
}

const std::byte* stage_inputs(const Call& call, Range columns, std::byte* space) {
  const Rows rows = call.source.fetch(call.blocks[call.self], columns);
  if (rows.mask.present()) {
    Resident masked(rows);
    packed::fold_source(call.engine, *call.collective.reduction, masked, {0, rows.count},
                        {0, rows.columns},
                        {.span = 1, .ranks = 1, .out = space, .out_pitch = rows.row_bytes()});
    return space;
  }
  if (rows.is_dense() && call.source.keeps_rows()) return rows.data;
  call.engine.copy_rows(rows, space, rows.row_bytes());
  return space;
}

}  // namespace vrank::real
