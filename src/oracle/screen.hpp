// The common cases at memory speed: vector loops settle the elements that are plainly right or
// wrong. Whatever they leave in doubt goes to the references.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include <vrank/cpu_dispatch.hpp>

#include "references.hpp"

namespace vrank::oracle {

/// Works on a few columns at a time.
class Screen {
 public:
  static constexpr Index kWidth = 2048;

  virtual ~Screen() = default;

  /// Takes in the next ranks. With rank 0, it starts anew.
  virtual void add(const Rows& rows, Index first_rank) = 0;

  /// Holds the results at `elements` to the `ranks` so far. Counts the elements that it settles,
  /// and appends the others to `doubts`.
  virtual void clear(Index ranks, Range elements, Finding& finding, std::vector<Index>& doubts) = 0;
};

/// Null where there is none for the claim.
std::unique_ptr<Screen> make_exact_screen(const Claim& claim);
std::unique_ptr<Screen> make_rounded_screen(const Claim& claim);

template <class T>
using Lanes = std::array<T, Screen::kWidth>;

/// The part of a screen that reads values. `Totals` has an entry for each column, which it sets by
/// `start(column, value)` and moves on by `add(column, value, rank)`.
template <class Totals>
class ScreenOver : public Screen {
 public:
  using Value = typename Totals::Value;

  explicit ScreenOver(const Claim& claim) : claim_(claim) {}

  void add(const Rows& rows, Index first_rank) final {
    if (rows.element_size == sizeof(Value) && !rows.mask.present())
      return add_rows_(&totals_, rows, first_rank);
    for (Index row = 0; row < rows.count; ++row) {
      decode_row(claim_.input, rows, row, std::span<Value>(spaces_[0]));
      add_rows_(&totals_, Rows::dense(spaces_[0].data(), 1, rows.columns, sizeof(Value)),
                first_rank + row);
    }
  }

 protected:
  [[nodiscard]] const std::byte* bytes_of(const std::byte* result, Range elements) const {
    return result + (elements.begin - first_element_) * result_size_;
  }

  /// Where they lie; or 16-bit floats decoded, into the `nth` of three places.
  template <class Result>
  const Result* values_of(const std::byte* result, Range elements, int nth) {
    const std::byte* bytes = bytes_of(result, elements);
    if constexpr (std::is_same_v<Result, float> && std::is_same_v<Value, float>) {
      if (result_size_ < Index{sizeof(float)}) {
        decode_row(claim_.output, Rows::dense(bytes, 1, elements.size(), result_size_), 0,
                   std::span<float>(spaces_.at(nth)));
        return spaces_.at(nth).data();
      }
    }
    return reinterpret_cast<const Result*>(bytes);
  }

  const Claim& claim_;
  Index result_size_ = size_of(claim_.output);
  Totals totals_;

 private:
  static VRANK_HD void add_rows(Totals* __restrict totals, const Rows rows, Index first_rank) {
    const auto values = [&](Index row) { return reinterpret_cast<const Value*>(rows.at(row)); };
    Index row = 0;
    if (first_rank == 0) {
      for (Index c = 0; c < rows.columns; ++c) totals->start(c, values(0)[c]);
      ++row;
    }
    // Four rows at once keep the totals in registers, and more loads in flight.
    for (; row + 4 <= rows.count; row += 4) {
      for (Index c = 0; c < rows.columns; ++c) {
        const std::array x = {values(row)[c], values(row + 1)[c], values(row + 2)[c],
                              values(row + 3)[c]};
        for (int i = 0; i < 4; ++i) totals->add(c, x[i], first_rank + row + i);
      }
    }
    for (; row < rows.count; ++row) {
      for (Index c = 0; c < rows.columns; ++c) totals->add(c, values(row)[c], first_rank + row);
    }
  }

  void (*add_rows_)(Totals*, Rows, Index) = Compiled<&add_rows>::pick(best_instruction_set());
  Index first_element_ = claim_.pattern.elements(claim_.units).begin;
  std::array<Lanes<Value>, 3> spaces_;
};

}  // namespace vrank::oracle
