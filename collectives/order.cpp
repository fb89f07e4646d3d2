#include <vrank/order.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <optional>
#include <set>

#include <vrank/error.hpp>

namespace vrank {
namespace {

Tree follow(const Schedule& schedule) {
  // A rank gets a tree only when it takes part: in a long chain, nearly all pass theirs on at once.
  std::vector<std::unique_ptr<Tree>> held(schedule.active());
  std::vector<bool> gone(schedule.active());
  const auto take = [&](Index at) {
    if (held[at]) return std::move(*std::exchange(held[at], nullptr));
    Tree own(schedule.rank_of(at));
    if (at < schedule.pairs) own.add(Tree(schedule.rank_of(at) + 1));
    return own;
  };
  for (const Schedule::Step& step : schedule.steps) {
    for (Index to = 0; to < schedule.active(); to += step.stride) {
      const Index last = std::min(to + step.rounds * step.distance, schedule.active() - 1);
      for (Index from = to + step.distance; !gone[to] && from <= last; from += step.distance) {
        if (gone[from]) continue;
        if (!held[to]) held[to] = std::make_unique<Tree>(take(to));
        held[to]->add(take(from));
        gone[from] = true;
      }
    }
  }
  return take(0);
}

Tree rotated(std::span<const Leaf> leaves, Index rotation) {
  std::vector<Tree> stack;
  for (const Leaf& leaf : leaves) {
    stack.emplace_back((leaf.rank + rotation) % std::ssize(leaves), leaf.join == Join::kFused);
    for (int merges = leaf.merges + (leaf.join == Join::kStart ? 0 : 1); merges > 0; --merges) {
      stack[stack.size() - 2].add(std::move(stack.back()));
      stack.pop_back();
    }
  }
  return stack[0];
}

}  // namespace

Tree::Tree(Index rank, bool fused)
    : leaves_{{static_cast<std::int32_t>(rank)}}, lowest_(rank), fused_(fused) {}

void Tree::add(Tree other) {
  // The part that needs more room goes first, while the stack is still low.
  if (std::tuple(-other.room_, other.fused_, other.lowest_) < std::tuple(-room_, fused_, lowest_))
    std::swap(*this, other);
  if (other.room_ == 0) {
    other.leaves_[0].join = other.fused_ ? Join::kFused : Join::kAdd;
  } else {
    ++other.leaves_.back().merges;
  }
  leaves_.insert(leaves_.end(), other.leaves_.begin(), other.leaves_.end());
  lowest_ = std::min(lowest_, other.lowest_);
  room_ = std::max(room_, other.room_ + 1);
  fused_ = false;
}

std::string to_text(std::span<const Leaf> tree) {
  std::string text;
  for (const Leaf& leaf : tree) {
    const char* before = text.empty() ? "" : leaf.join == Join::kStart ? "+(" : "+";
    text += fmt::format("{}{}{}", before, leaf.rank, leaf.join == Join::kFused ? "f" : "");
    text.append(leaf.merges, ')');
  }
  return text;
}

Tree parse_tree(std::string_view text, Index ranks) {
  const auto refuse = [&](std::string_view why) {
    constexpr std::size_t kMostShown = 60;
    return InputError(fmt::format("the tree '{}' {}", text.substr(0, kMostShown), why));
  };
  if (std::ranges::count(text, '+') != ranks - 1)
    throw refuse(fmt::format("does not add {} ranks", ranks));
  std::vector<bool> seen(ranks);
  std::vector<std::optional<Tree>> open(1);
  const auto add = [&](Tree term) {
    open.back() ? open.back()->add(std::move(term)) : void(open.back() = std::move(term));
  };
  std::string_view rest = text;
  const auto take = [&](char symbol) {
    const bool found = rest.starts_with(symbol);
    rest.remove_prefix(found ? 1 : 0);
    return found;
  };
  do {
    while (take('(') && open.size() <= kDeepestStack) open.emplace_back();
    Index rank = -1;
    rest = {std::from_chars(rest.begin(), rest.end(), rank).ptr, rest.end()};
    if (rank < 0 || rank >= ranks || seen[rank]) throw refuse("does not have each rank once");
    seen[rank] = true;
    const bool fused = take('f');
    if (fused && !open.back()) throw refuse("starts a sum with a fused rank");
    add(Tree(rank, fused));
    while (open.size() > 1 && take(')')) {
      Tree closed = std::move(*open.back());
      open.pop_back();
      add(std::move(closed));
    }
  } while (take('+'));
  if (!rest.empty() || open.size() > 1) throw refuse("is not a sum such as 0+1+(2+3)");
  return *open[0];
}

std::int32_t Order::add_tree(const Tree& tree) {
  int height = -1;
  for (const Leaf& leaf : tree.leaves()) {
    depth = std::max(depth, height += leaf.join == Join::kStart ? 1 : 0);
    height -= leaf.merges;
  }
  leaves.insert(leaves.end(), tree.leaves().begin(), tree.leaves().end());
  return static_cast<std::int32_t>(trees() - 1);
}

void Order::add_run(const Run& run) {
  if (run.end == (runs.empty() ? 0 : runs.back().end)) return;
  if (!runs.empty() && runs.back().tree == run.tree && runs.back().rotation == run.rotation)
    runs.pop_back();
  runs.push_back(run);
}

bool Order::same_as(const Order& other) const {
  std::set<std::tuple<int, int, int, int>> compared;
  for (auto a = runs.begin(), b = other.runs.begin(); a != runs.end() && b != other.runs.end();) {
    if (compared.emplace(a->tree, a->rotation, b->tree, b->rotation).second &&
        !std::ranges::equal(rotated(tree(a->tree), a->rotation).leaves(),
                            rotated(other.tree(b->tree), b->rotation).leaves())) {
      return false;
    }
    const Index end = std::min(a->end, b->end);
    if (a->end == end) ++a;
    if (b->end == end) ++b;
  }
  return true;
}

Order make_order(const Algorithm& algorithm, const Pattern& pattern) {
  const Schedule schedule = make_schedule(algorithm, pattern.kind, pattern.ranks);
  Order order = {pattern.ranks};
  order.add_tree(follow(schedule));
  const auto starting_at = [&](Index rank) {
    return static_cast<std::int32_t>(schedule.rotates ? rank % pattern.ranks : 0);
  };
  if (!schedule.rotates || pattern.kind == Kind::kReduce) {
    order.add_run({pattern.columns, 0, starting_at(pattern.root + 1)});
    return order;
  }
  // A scattered block starts just after the rank on which it is to end.
  const Index lead = pattern.kind == Kind::kReduceScatter ? 1 : 0;
  for (Index chunk = 0; chunk < pattern.ranks; ++chunk)
    order.add_run({pattern.blocks[chunk].end, 0, starting_at(chunk + lead)});
  return order;
}

}  // namespace vrank
