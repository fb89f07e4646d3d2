// Sums, means and products in another order or precision than the defined answer's.
#pragma once

#include <memory>
#include <string>

#include <vrank/order.hpp>
#include <vrank/packed/engine.hpp>
#include <vrank/stepwise.hpp>

namespace vrank::packed {

struct Rounding {
  std::string name;  ///< of the order
  std::shared_ptr<const Order> order;
  DType accumulate = DType::kFloat32;
  Divide divide = Divide::kNever;
  bool product = false;
  bool confirmed = false;  ///< a library was seen to follow it
};

/// A step: reduces rows, one a rank and without a mask, to one row of the same dtype.
struct Replay {
  const Rounding& rounding;
  DType dtype;
  Rows rows;
  Index first_column;  ///< of the rows, in the order's runs
  std::byte* out;
};

/// A step: sums each column of rows without a mask, far more precisely than any order does.
struct Tally {
  DType dtype;
  Rows rows;
  Total* out;
};

/// Hands out `columns` of all `ranks` of a source of floats, in slabs that have zeros in place of
/// masked slots.
void for_each_slab(Engine& engine, DType dtype, Source& source, Index ranks, Range columns,
                   const std::function<void(const Rows&, Range columns)>& take);

/// Writes `columns` of the result.
void replay(Engine& engine, const Rounding& rounding, DType dtype, Source& source, Range columns,
            std::byte* out);

}  // namespace vrank::packed
