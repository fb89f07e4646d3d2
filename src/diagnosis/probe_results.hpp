// What a series of probes has shown of each column, and the trees that follow from it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <vrank/order.hpp>

namespace vrank::diagnosis {

/// Columns come in long runs that answer alike, so only the runs are kept.
class ProbeResults {
 public:
  ProbeResults(Index ranks, Range columns);

  /// Takes the next probe's results, one for each column; `read` makes a number of an element.
  /// First come all pairs of ranks, (0, 1), (0, 2), (1, 2), (0, 3) and so on, with the size of the
  /// smallest subtree that holds both. Then each rank may follow, with 1 where it is fused.
  void add(const std::byte* results, Index element_size,
           const std::function<int(const std::byte*)>& read);

  /// Of these columns alone. Nothing if some column has no tree.
  [[nodiscard]] std::optional<Order> order() const;

 private:
  /// A series of answers: an earlier series, and one more.
  struct Series {
    int before;
    int answer;
  };
  struct Run {
    Index end;
    int series;
  };

  Index ranks_;
  Range columns_;
  std::vector<Series> series_ = {{-1, 0}};
  std::vector<Run> runs_;
  bool too_ragged_ = false;
};

}  // namespace vrank::diagnosis
