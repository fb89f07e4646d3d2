// A scan in the default order: each process scans some columns of all rows, and sends them back.
#include <algorithm>
#include <vector>

#include "routes.hpp"

namespace vrank::real {

void scan_in_order(const Call& call) {
  const packed::Reduction& reduction = *call.collective.reduction;
  const Index ranks = call.pattern.ranks;
  const Index in_size = size_of(reduction.input);
  const Index out_size = size_of(reduction.output);
  const Index own = call.blocks[call.self].size();
  const Index width =
      std::clamp<Index>(piece_bytes(call.engine) / (ranks * std::max(in_size, out_size)), 1,
                        ceil_div<Index>(call.pattern.columns, call.processes));
  const packed::Scratch inbox(call.engine, ranks * width * in_size);
  const packed::Scratch scanned(call.engine, ranks * width * out_size);
  const packed::Scratch returned(call.engine, own * width * call.processes * out_size);

  for_each_slice({0, call.pattern.columns}, width * call.processes, [&](Range piece) {
    const auto columns_of = [&](int process) { return piece.slice(process * width, width); };
    transpose(
        call, {[&](int process) { return call.blocks[process]; }, columns_of, in_size},
        [&](Range columns, std::byte* space) { return stage_inputs(call, columns, space); },
        inbox.get());
    const Index columns = columns_of(call.self).size();
    const Index pitch = columns * out_size;
    packed::scan_rows(call.engine, reduction, Rows::dense(inbox.get(), ranks, columns, in_size),
                      scanned.get(), pitch);

    std::vector<Send> sends;
    std::vector<Receive> receives;
    for (int peer = 0; peer < call.processes; ++peer) {
      const Range rows = call.blocks[peer];
      sends.push_back({peer, scanned.get() + rows.begin * pitch, rows.size() * pitch});
      receives.push_back({peer, returned.get() + peer * own * width * out_size,
                          own * columns_of(peer).size() * out_size});
    }
    call.library.exchange(sends, receives);
    for (const Receive& part : receives) {
      const Range from = columns_of(part.peer);
      call.engine.copy_rows(Rows::dense(part.data, own, from.size(), out_size),
                            call.out + from.begin * out_size, call.pattern.columns * out_size);
    }
  });
}

}  // namespace vrank::real
