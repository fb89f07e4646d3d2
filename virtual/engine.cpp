#include <vrank/packed/engine.hpp>

#include <algorithm>

namespace vrank::packed {

void Engine::copy_rows(const Rows& rows, std::byte* to, Index pitch) {
  if (rows.bytes() == 0) return;
  if (rows.is_dense() && (rows.count == 1 || pitch == rows.row_bytes())) {
    copy_blocks({.from = rows.data, .to = to, .width = rows.bytes()});
  } else {
    copy_blocks({.from = rows.data,
                 .to = to,
                 .width = rows.row_bytes(),
                 .inner = {rows.count, rows.pitch, pitch}});
  }
}

Scratch::Scratch(Engine& engine, Index bytes) : engine_(engine) {
  if (engine.slots_in_use_ == engine.slots_.size()) engine.slots_.emplace_back();
  Engine::Slot& slot = engine.slots_[engine.slots_in_use_];
  if (slot.bytes < bytes) {
    // Doubling bounds what the outgrown buffers add up to.
    const Index grown = std::max(bytes, 2 * slot.bytes);
    slot = {engine.scratch_.emplace_back(engine.allocate(grown)).get(), grown};
    engine.scratch_bytes_ += grown;
  }
  data_ = slot.data;
  ++engine.slots_in_use_;
}

}  // namespace vrank::packed
