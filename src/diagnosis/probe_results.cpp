#include "probe_results.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

namespace vrank::diagnosis {
namespace {

// Past these, the answers are noise.
constexpr std::size_t kMostRuns = std::size_t{1} << 20;
constexpr std::size_t kMostTrees = std::size_t{1} << 12;

class TreeFinder {
 public:
  TreeFinder(Index ranks, std::vector<int> answers)
      : pairs_(ranks * (ranks - 1) / 2), answers_(std::move(answers)) {}

  /// Two ranks are on different sides of the root just if their smallest subtree is the whole.
  [[nodiscard]] std::optional<Tree> over(std::span<Index> ranks) const {
    const Index first = ranks[0];
    if (ranks.size() == 1)
      return Tree(first, pairs_ + first < std::ssize(answers_) && answers_[pairs_ + first] == 1);
    const auto apart = [&](Index a, Index b) {
      return a != b && answers_[std::max(a, b) * (std::max(a, b) - 1) / 2 + std::min(a, b)] ==
                           std::ssize(ranks);
    };
    const std::span<Index> right =
        std::ranges::partition(ranks, [&](Index rank) { return !apart(first, rank); });
    const std::span<Index> left = ranks.first(ranks.size() - right.size());
    if (right.empty()) return std::nullopt;
    for (const Index a : left) {
      if (!std::ranges::all_of(right, [&](Index b) { return apart(a, b); })) return std::nullopt;
    }
    auto tree = over(left);
    auto other = over(right);
    if (!tree || !other) return std::nullopt;
    tree->add(std::move(*other));
    return tree;
  }

 private:
  Index pairs_;
  std::vector<int> answers_;
};

}  // namespace

ProbeResults::ProbeResults(Index ranks, Range columns) : ranks_(ranks), columns_(columns) {
  if (!columns.empty()) runs_.push_back({columns.end, 0});
}

void ProbeResults::add(const std::byte* results, Index element_size,
                       const std::function<int(const std::byte*)>& read) {
  if (too_ragged_) return;
  const auto element = [&](Index column) {
    return results + (column - columns_.begin) * element_size;
  };
  std::map<std::pair<int, int>, int> longer;
  std::vector<Run> finer;
  Index at = columns_.begin;
  for (const Run& run : runs_) {
    while (at < run.end && !too_ragged_) {
      const int answer = read(element(at));
      // Equal elements are a stretch that equals itself, moved by one.
      for (Index step = 4096; step > 0; step /= 8) {
        while (at + step < run.end &&
               std::memcmp(element(at), element(at + 1), step * element_size) == 0)
          at += step;
      }
      const auto [entry, is_new] = longer.try_emplace({run.series, answer}, series_.size());
      if (is_new) series_.push_back({run.series, answer});
      if (!finer.empty() && finer.back().series == entry->second) finer.pop_back();
      finer.push_back({++at, entry->second});
      too_ragged_ = finer.size() > kMostRuns || longer.size() > kMostTrees;
    }
  }
  runs_ = std::move(finer);
}

std::optional<Order> ProbeResults::order() const {
  if (too_ragged_) return std::nullopt;
  Order order = {ranks_};
  std::map<int, std::int32_t> trees;
  for (const Run& run : runs_) {
    if (!trees.contains(run.series)) {
      std::vector<int> answers;
      for (int at = run.series; at > 0; at = series_[at].before)
        answers.push_back(series_[at].answer);
      std::vector<Index> ranks(ranks_);
      std::iota(ranks.begin(), ranks.end(), 0);
      const auto tree = TreeFinder(ranks_, {answers.rbegin(), answers.rend()}).over(ranks);
      if (!tree) return std::nullopt;
      trees[run.series] = order.add_tree(*tree);
    }
    order.add_run({run.end, trees[run.series]});
  }
  return order;
}

}  // namespace vrank::diagnosis
