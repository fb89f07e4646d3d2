#include <vrank/diagnosis/learn.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <sstream>

#include <vrank/diagnosis/judge.hpp>
#include <vrank/diagnosis/orders.hpp>

#include "probe_results.hpp"

namespace vrank::diagnosis {
namespace {

using packed::Rounding;
using State = Learnt::State;

constexpr Index kMostRanks = 256;  // bfloat16 counts no further

/// The library's collective on rows that are made on the host.
template <class T>
class Caller {
 public:
  Caller(packed::Engine& engine, real::Team& team, const packed::Collective& collective)
      : row(collective.pattern.columns), engine_(engine), team_(team), collective_(collective) {}

  std::vector<T> row;  ///< that this process gives

  /// Returns the columns that this process holds.
  const std::vector<T>& call(const packed::Collective& collective) {
    const Rows rows = Rows::dense(in_.get(), 1, std::ssize(row), sizeof(T));
    engine_.copy(in_.get(), row.data(), rows.bytes());
    Resident source(rows, team_.library().process());
    team_.run(real::Route::kLibrary, collective, source, out_.get());
    engine_.download(result_.data(), out_.get(), collective_.bytes(held()));
    ++calls_;
    return result_;
  }

  [[nodiscard]] Range held() const {
    return collective_.pattern.held_by(team_.own_ranks(collective_.pattern.ranks));
  }
  [[nodiscard]] Index calls() const { return calls_; }

 private:
  packed::Engine& engine_;
  real::Team& team_;
  const packed::Collective& collective_;
  packed::Buffer in_ = engine_.allocate(collective_.pattern.columns * sizeof(T));
  packed::Buffer out_ = engine_.allocate(collective_.bytes(held()));
  std::vector<T> result_ = std::vector<T>(held().size());
  Index calls_ = 0;
};

/// Two values whose mean shows whether the first is fused, whatever the second is.
template <class T>
struct Telltale {
  T tested;
  T partner;
  T if_fused;

  static Telltale find(Index ranks) {
    const Stepwise<T, T> math(ranks, Divide::kReciprocal, false);
    // Where 1/R is a power of two, only a product that underflows is rounded at all.
    for (const auto first : {bit_cast<Bits<T>>(convert<T>(1.)), Bits<T>{0}}) {
      for (Index pair = 0; pair < 16 * ranks * ranks; ++pair) {
        const T a = bit_cast<T>(static_cast<Bits<T>>(first + pair % (4 * ranks)));
        const T b = bit_cast<T>(static_cast<Bits<T>>(first + pair / (4 * ranks)));
        const auto fused = math.fuse(math.lift(b), a);
        if (fused != math.combine(math.lift(a), math.lift(b)) &&
            fused != math.fuse(math.lift(a), b))
          return {a, b, narrow<T>(fused)};
      }
    }
    return {T{}, T{}, canonical_nan<T>()};
  }
};

template <class T>
class Learner {
 public:
  Learner(packed::Engine& engine, real::Team& team, real::HostCommunicator& processes,
          const packed::Collective& collective)
      : processes_(processes),
        collective_(collective),
        premultiplies_(mean_ && team.library().offers(ops::Native::kAverage, collective.input)),
        caller_(engine, team, collective) {}

  Learnt run(double seconds) {
    find_faulty_columns();
    Learnt learnt;
    const double a_call = time_a_call();
    const Index probes = ranks_ * (ranks_ - 1) / 2 + (premultiplies_ ? ranks_ : 0);
    // Few elements need many trials, as two orders agree on about half of them.
    const Index trials = std::clamp<Index>(
        std::min(ceil_div<Index>(4096, columns_), static_cast<Index>(0.5 / a_call)), 3, 64);
    const double estimate = a_call * static_cast<double>(probes + trials * 4);
    if (estimate > seconds) {
      learnt.state = State::kTooSlow;
      learnt.note = fmt::format("probing would take about {:.2g} s", estimate);
    } else if (learnt.rounding = find_order(trials, 2 * estimate <= seconds); learnt.rounding) {
      learnt.state = State::kConfirmed;
      learnt.confirmed_on = trials * columns_;
    } else if (is_unstable(trials)) {
      learnt.state = State::kUnstable;
      learnt.note = "the library gives different bits for the same input";
    } else {
      learnt.state = State::kNoTree;
      learnt.note = "no tree of rounded additions explains the library's results";
    }
    learnt.calls = caller_.calls();
    learnt.fault = fault_;
    return learnt;
  }

 private:
  Index total(Index own) {
    Index sum = 0;
    for (const std::string& number : processes_.share(std::to_string(own)))
      sum += std::stoll(number);
    return sum;
  }

  [[nodiscard]] oracle::Element element_of(const std::vector<T>& result, Index at, T due) const {
    oracle::Element element = oracle::element_at(
        collective_.input, reinterpret_cast<const std::byte*>(result.data()), at);
    element.rank = self_;
    element.index += held_.begin;
    element.exact = widen(due);
    element.due_bits = bit_cast<Bits<T>>(due);
    return element;
  }

  /// Also compares the ranks' copies, so that a fault during the probes does not pass as an order.
  const std::vector<T>& call(const packed::Collective& collective) {
    const std::vector<T>& result = caller_.call(collective);
    if (!collective.pattern.replicated()) return result;
    const auto bytes = std::as_bytes(std::span(result));
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const auto digests = processes_.share(std::to_string(std::hash<std::string_view>()(text)));
    const auto common = std::ranges::max_element(
        digests, {}, [&](const std::string& one) { return std::ranges::count(digests, one); });
    const auto odd =
        std::ranges::find_if(digests, [&](const std::string& one) { return one != *common; });
    if (odd == digests.end()) return result;
    if (self_ == common - digests.begin())
      processes_.send(static_cast<int>(odd - digests.begin()), bytes);
    if (self_ != odd - digests.begin()) return result;
    std::vector<T> theirs(result.size());
    processes_.receive(static_cast<int>(common - digests.begin()),
                       std::as_writable_bytes(std::span(theirs)));
    if (fault_.ground == oracle::Ground::kRanksDiffer) return result;
    fault_ = differences(
        bytes, reinterpret_cast<const std::byte*>(theirs.data()), sizeof(T),
        [&](Index byte) { return element_of(result, byte / sizeof(T), theirs[byte / sizeof(T)]); });
    return result;
  }

  /// One bad call would else cost all later iterations their replay.
  std::shared_ptr<const Rounding> find_order(Index trials, bool tries_again) {
    const auto order = probe();
    auto rounding = order ? confirm(*order, trials) : nullptr;
    if (rounding || !tries_again) return rounding;
    rounding = find_order(trials, false);
    if (rounding)
      fault_.merge({.verdict = oracle::Verdict::kUndecided, .ground = oracle::Ground::kUnrepeated});
    return rounding;
  }

  const std::byte* probe_with(double value, const packed::Collective& collective) {
    std::ranges::fill(caller_.row, convert<T>(value));
    return reinterpret_cast<const std::byte*>(call(collective).data());
  }

  /// A fault that is always there would else pass for an order that cannot be learnt.
  void find_faulty_columns() {
    for (Index c = 0; c < columns_; ++c) caller_.row[c] = convert<T>(c % ranks_ == self_ ? 1. : 0.);
    const T due = convert<T>(mean_ ? 1 / static_cast<double>(ranks_) : 1);
    const std::vector<T>& got = call(collective_);
    const bool any_differs = total(fault_.wrong) > 0;
    for (Index at = 0; at < held_.size(); ++at) {
      faulty_.push_back(widen(got[at]) != widen(due));
      if (faulty_.back() && !any_differs && share_.contains(held_.begin + at))
        fault_.merge(
            {.verdict = oracle::Verdict::kWrong, .wrong = 1, .first = element_of(got, at, due)});
    }
  }

  /// In seconds, the same on every process.
  double time_a_call() {
    const auto start = std::chrono::steady_clock::now();
    probe_with(0, collective_);
    const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
    return 1e-9 * static_cast<double>(total(took.count()) + 1) / static_cast<double>(ranks_);
  }

  /// Two ranks give huge values that cancel. They swallow the small ones of all ranks that join
  /// either of them before they meet, and the result counts the rest.
  std::optional<Order> probe() {
    constexpr bool kNarrow = std::is_same_v<T, Float16>;
    constexpr double kHuge = kNarrow ? 0x1p15 : 0x1p80;
    constexpr double kUnit = kNarrow ? 0x1p-14 : 1;
    // A library with no average is called for a sum either way.
    const packed::Collective sum(collective_.pattern,
                                 packed::find_reduction("sum", collective_.input));
    const double small = kUnit * static_cast<double>(premultiplies_ ? ranks_ : 1);
    const auto value_of = [](const std::byte* element) {
      return widen(*reinterpret_cast<const T*>(element));
    };
    const auto subtree_size = [&](const std::byte* element) {
      const double left = std::round(value_of(element) / kUnit);
      return 0 <= left && left < static_cast<double>(ranks_)
                 ? static_cast<int>(ranks_ - static_cast<Index>(left))
                 : 0;
    };
    ProbeResults results(ranks_, held_);
    for (Index high = 1; high < ranks_; ++high) {
      for (Index low = 0; low < high; ++low) {
        const double own = self_ == low ? kHuge : self_ == high ? -kHuge : small;
        results.add(probe_with(own, premultiplies_ ? collective_ : sum), sizeof(T), subtree_size);
      }
    }
    auto order = put_together(results.order());
    if (!order || !premultiplies_ || ranks_ == 1) return order;

    const Telltale telltale = Telltale<T>::find(ranks_);
    for (Index rank = 0; rank < ranks_; ++rank) {
      Index at = 0;
      for (const Order::Run& run : order->runs) {
        // The leaf that a rank's value meets first.
        const auto tree = order->tree(run.tree);
        const auto leaf = std::ranges::find(tree, rank, &Leaf::rank);
        const Index partner = (leaf->join == Join::kStart ? leaf + 1 : leaf - 1)->rank;
        const T own = self_ == rank ? telltale.tested : self_ == partner ? telltale.partner : T{};
        std::fill(caller_.row.begin() + std::exchange(at, run.end), caller_.row.begin() + run.end,
                  own);
      }
      results.add(reinterpret_cast<const std::byte*>(call(collective_).data()), sizeof(T),
                  [&](const std::byte* element) {
                    return value_of(element) == widen(telltale.if_fused) ? 1 : 0;
                  });
    }
    return put_together(results.order());
  }

  /// Each process knows the trees of the columns that it holds.
  std::optional<Order> put_together(const std::optional<Order>& own) {
    std::string text = own ? "" : "none";
    for (std::size_t run = 0; own && run < own->runs.size(); ++run)
      text += fmt::format("{} {}\n", own->runs[run].end, to_text(own->tree(own->runs[run].tree)));
    std::vector<std::string> texts = processes_.share(text);
    if (std::ranges::count(texts, "none") > 0) return std::nullopt;
    if (collective_.pattern.replicated()) {
      if (std::ranges::count(texts, text) != ranks_) return std::nullopt;
      texts.resize(1);
    }
    Order order = {ranks_};
    std::map<std::string, std::int32_t> numbers;
    for (const std::string& runs : texts) {
      std::istringstream lines(runs);
      std::string tree;
      for (Index end = 0; lines >> end >> tree;) {
        if (!numbers.contains(tree)) numbers[tree] = order.add_tree(parse_tree(tree, ranks_));
        order.add_run({end, numbers[tree]});
      }
    }
    return order;
  }

  /// The first trial is at the edge of underflow. The seeds are far from those that users give.
  void generate(Index trial, Range ranks, Range columns, T* out) {
    const double tiny =
        widen(bit_cast<T>(static_cast<Bits<T>>(Bits<T>{4} << Layout<T>::kMantissaBits)));
    host_->generate({collective_.input,
                     ~std::uint64_t{0} / 3 + trial,
                     ranks,
                     1,
                     columns,
                     reinterpret_cast<std::byte*>(out),
                     {.scale = trial == 0 ? tiny : 1}});
  }

  const std::vector<T>& call_at_random(Index trial) {
    generate(trial, {self_, self_ + 1}, {0, columns_}, caller_.row.data());
    return call(collective_);
  }

  std::shared_ptr<const Rounding> confirm(const Order& order, Index trials) {
    const auto shared = std::make_shared<const Order>(order);
    const bool fused = std::ranges::count(order.leaves, Join::kFused, &Leaf::join) > 0;
    std::vector<Rounding> ways;
    for (const DType accumulate : {collective_.input, wide_dtype(collective_.input)}) {
      for (const Divide divide :
           {Divide::kReciprocal, Divide::kBefore, mean_ ? Divide::kAfter : Divide::kNever}) {
        const bool possible =
            fused ? divide == Divide::kReciprocal : premultiplies_ || divide <= Divide::kAfter;
        if (possible) ways.push_back({"learnt", shared, accumulate, divide, false, true});
      }
      if (!HalfFloat<T>) break;
    }
    std::string failed(ways.size(), '0');
    const Index width = std::max<Index>(1024, (Index{1} << 18) / ranks_);
    std::vector<T> rows(ranks_ * std::min(width, columns_));
    std::vector<T> replayed(width);
    for (Index trial = 0; trial < trials; ++trial) {
      const std::vector<T>& got = call_at_random(trial);
      for_each_slice(share_, width, [&](Range part) {
        generate(trial, {0, ranks_}, part, rows.data());
        for (std::size_t way = 0; way < ways.size(); ++way) {
          if (failed[way] == '1') continue;
          host_->replay({ways[way], collective_.input,
                         Rows::dense(rows.data(), ranks_, part.size(), sizeof(T)), part.begin,
                         reinterpret_cast<std::byte*>(replayed.data())});
          for (Index c = 0, at = part.begin - held_.begin; c < part.size(); ++c, ++at) {
            if (widen(got[at]) != widen(replayed[c]) && !faulty_[at]) failed[way] = '1';
          }
        }
      });
    }
    const std::vector<std::string> all = processes_.share(failed);
    for (std::size_t way = 0; way < ways.size(); ++way) {
      if (std::ranges::all_of(all, [&](const std::string& of) { return of[way] == '0'; }))
        return std::make_shared<Rounding>(ways[way]);
    }
    return nullptr;
  }

  bool is_unstable(Index trials) {
    Index changes = 0;
    for (Index trial = 1; trial < trials; ++trial) {
      const std::vector<T> first = call_at_random(trial);
      const auto bytes = [](const std::vector<T>& values) {
        return std::as_bytes(std::span(values));
      };
      changes += std::ranges::equal(bytes(first), bytes(call(collective_))) ? 0 : 1;
    }
    return total(changes) > 0;
  }

  real::HostCommunicator& processes_;
  const packed::Collective& collective_;
  Index ranks_ = collective_.pattern.ranks;
  Index columns_ = collective_.pattern.columns;
  Index self_ = processes_.process();
  bool mean_ = collective_.op() == "mean";
  bool premultiplies_;  // the library has an average of its own
  Caller<T> caller_;
  Range held_ = caller_.held();
  /// The held columns that this process compares.
  Range share_ = collective_.pattern.replicated() ? Partition(columns_, ranks_)[self_] : held_;
  std::vector<bool> faulty_;
  oracle::Finding fault_;
  std::unique_ptr<packed::Engine> host_ = packed::make_cpu_engine({.threads = 1});
};

}  // namespace

std::string_view name_of(State state) {
  constexpr std::array<std::string_view, 5> kNames = {"not-tried", "confirmed", "unstable",
                                                      "no-tree", "too-slow"};
  return kNames.at(static_cast<std::size_t>(state));
}

bool can_learn(const packed::Collective& collective) {
  return takes_order(collective) && collective.op() != "prod" && collective.pattern.columns > 0;
}

Learnt learn(packed::Engine& engine, real::Team& team, real::HostCommunicator& processes,
             const packed::Collective& collective, double seconds) {
  if (!can_learn(collective)) return {};
  if (collective.pattern.ranks > kMostRanks)
    return {.state = State::kTooSlow, .note = fmt::format("probing stops at {} ranks", kMostRanks)};
  Learnt learnt = visit_float(collective.input, [&]<class T>(std::type_identity<T>) {
    return Learner<T>(engine, team, processes, collective).run(seconds);
  });
  team.library().take_calls();
  for (const Algorithm& algorithm : plain_algorithms()) {
    if (learnt.rounding && !learnt.same_as &&
        learnt.rounding->order->same_as(make_order(algorithm, collective.pattern)))
      learnt.same_as = algorithm.name();
  }
  return learnt;
}

}  // namespace vrank::diagnosis
