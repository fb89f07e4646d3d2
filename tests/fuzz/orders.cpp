// An order is read or refused; one that is read is safe for the kernels, and survives being
// written.
#include <set>

#include <vrank/diagnosis/order_file.hpp>

#include "target.hpp"

namespace vrank::fuzzing {
namespace {

constexpr Index kRanks = 5;
constexpr Index kColumns = 9;

void check_tree(std::span<const Leaf> tree, int depth) {
  std::set<Index> ranks;
  int results = 0;
  for (const Leaf& leaf : tree) {
    ranks.insert(leaf.rank);
    results += leaf.join == Join::kStart ? 1 : 0;
    require(results <= depth + 1, "the stack is deep enough");
    require((results -= leaf.merges) > 0, "there is a result to add to");
  }
  require(results == 1, "one result is left");
  require(ranks.size() == kRanks && *ranks.begin() == 0 && *ranks.rbegin() == kRanks - 1,
          "each rank is added once");
}

}  // namespace

void fuzz(std::string_view input) {
  const bool mean = input.find("mean") != std::string_view::npos;
  const packed::Collective collective(
      {mean ? Kind::kReduceScatter : Kind::kAllReduce, kRanks, kColumns},
      packed::Reduction{.name = mean ? "mean" : "sum"});
  const packed::Rounding rounding = diagnosis::parse_order(input, collective);
  const Order& order = *rounding.order;
  for (const Order::Run& run : order.runs) check_tree(order.tree(run.tree), order.depth);
  require(order.runs.back().end == kColumns, "the runs cover the row");
  try {
    const std::string text = diagnosis::format_order(rounding, collective, "");
    require(diagnosis::parse_order(text, collective).order->same_as(order), "it is read back");
  } catch (const InputError& error) {
    throw std::logic_error(std::string("vrank refuses its own order: ") + error.what());
  }
}

}  // namespace vrank::fuzzing
