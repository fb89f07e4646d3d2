// The library's own reducing collective, with no more around it than the problem needs.
#include <fmt/format.h>

#include "routes.hpp"

namespace vrank::real {
namespace {

using ops::Native;

/// Where a library has no average, a program sums and then divides.
Native wire_op(const Communicator& library, const packed::Reduction& reduction) {
  const bool sums =
      reduction.native == Native::kAverage && !library.offers(Native::kAverage, reduction.input);
  return sums ? Native::kSum : reduction.native;
}

/// A user op that rounds to the data's dtype at each step, as a built-in one would.
auto user_op_on_values(packed::Engine& engine, const packed::Reduction& step) {
  return [&engine, &step](const std::byte* left, std::byte* right, Index count) {
    const Index size = size_of(step.input);
    const packed::Scratch pair(engine, 2 * count * size);
    engine.copy(pair.get(), left, count * size);
    engine.copy(pair.get() + count * size, right, count * size);
    engine.fold(
        step,
        {.rows = Rows::dense(pair.get(), 2, count, size), .span = 2, .ranks = 2, .out = right});
  };
}

}  // namespace

std::optional<std::string> library_obstacle(const Communicator& library,
                                            const packed::Collective& collective) {
  const packed::Reduction& reduction = *collective.reduction;
  if (collective.pattern.kind == Kind::kScan && !library.offers_scan()) {
    return fmt::format("{} has no scan", library.name());
  }
  if (library.offers_user_ops() || library.offers(wire_op(library, reduction), reduction.input)) {
    return std::nullopt;
  }
  return fmt::format("{} has no {} on {}", library.name(), reduction.name,
                     name_of(reduction.input));
}

std::function<void()> sole_library_call(const Call& call) {
  const packed::Reduction& reduction = *call.collective.reduction;
  const Wire wire = {reduction.input, reduction.native, size_of(reduction.input)};
  if (!call.library.offers(wire.op, wire.dtype) || reduction.output != reduction.input) return {};
  const Rows row = call.source.fetch({call.self, call.self + 1}, {0, call.pattern.columns});
  if (row.mask.present()) return {};
  return call.library.bind_reduce(call.pattern, wire, row.data, call.out);
}

void reduce_in_library(const Call& call) {
  packed::Engine& engine = call.engine;
  const packed::Reduction& reduction = *call.collective.reduction;
  Wire wire = {reduction.input, wire_op(call.library, reduction), size_of(reduction.input)};
  const bool on_states = wire.op == Native::kNone;
  const bool divides = wire.op != reduction.native;
  if (on_states) {
    wire.element_size = reduction.state_size;
    wire.user_op = packed::host_combiner(reduction);
  } else if (!call.library.offers(wire.op, wire.dtype)) {
    wire.user_op =
        user_op_on_values(engine, divides ? packed::find_reduction("sum", wire.dtype) : reduction);
  }

  const Range own = {call.self, call.self + 1};
  const Rows row = call.source.fetch(own, {0, call.pattern.columns});
  const bool prepares = on_states || row.mask.present();
  const packed::Scratch prepared(engine, prepares ? row.columns * wire.element_size : 0);
  if (prepares) {
    Resident source(row, own.begin);
    packed::fold_source(engine, reduction, source, own, {0, row.columns},
                        {.to_states = on_states, .span = 1, .ranks = 1, .out = prepared.get()});
  }

  const Index held = call.pattern.elements(call.held_by(call.self)).size();
  const bool finishes = on_states || divides || reduction.output != reduction.input;
  const packed::Scratch reduced(engine, finishes ? held * wire.element_size : 0);
  call.library.reduce(call.pattern, wire, prepares ? prepared.get() : row.data,
                      finishes ? reduced.get() : call.out);
  if (!finishes) return;
  engine.fold(reduction, {.rows = Rows::dense(reduced.get(), 1, held, wire.element_size),
                          .from_states = on_states,
                          .span = 1,
                          .ranks = call.pattern.kind == Kind::kScan ? own.end : call.pattern.ranks,
                          .out = call.out});
}

}  // namespace vrank::real
