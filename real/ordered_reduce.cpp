// All-reduce, reduce and reduce-scatter in the default order. Each process folds some columns of
// everyone's rows, piece by piece; then the results go to those who hold them. That moves as many
// bytes as a ring does.
#include <algorithm>
#include <cstring>
#include <vector>

#include <vrank/packed/rounding.hpp>

#include "routes.hpp"
#include "window.hpp"

namespace vrank::real {
namespace {

class OrderedReduce {
 public:
  explicit OrderedReduce(const Call& call) : call_(call) {}

  void run() const {
    Window* window = call_.window != nullptr && call_.window->open() ? call_.window : nullptr;
    // By messages, a reduce-scatter is one step anyway, and brings each process only its block.
    const bool is_short = rows_ * call_.pattern.columns * element_size_ <= Window::kShortBytes;
    if (is_short && (window != nullptr || !scattered_)) return fold_everywhere(window);
    if (window != nullptr) {
      constexpr Index kAlignment = 64;  // columns: no two inboxes share a cache line
      const Index width = std::min(window->inbox_bytes() / (rows_ * element_size_),
                                   window->result_bytes() / out_size_) /
                          call_.processes / kAlignment * kAlignment;
      if (width > 0) return through_window(*window, width);
    }
    through_messages();
  }

 private:
  /// Short rows: one step, after which each process has all of them.
  void fold_everywhere(Window* window) const {
    const Range all = {0, call_.pattern.columns};
    const Index pitch = all.size() * element_size_;
    const packed::Scratch scratch(call_.engine, window != nullptr ? 0 : rows_ * pitch);
    std::byte* rows = window != nullptr ? window->next_short_area() : scratch.get();
    std::byte* own = rows + own_rows_.begin * pitch;
    if (window != nullptr) {
      stage_at(all, own);
      window->barrier();
    } else {
      std::vector<Index> bytes(call_.processes);
      for (int peer = 0; peer < call_.processes; ++peer)
        bytes[peer] = subtrees_[peer].size() * pitch;
      call_.library.move(Kind::kAllGather, Partition(bytes), 0, stage(all, own), rows);
    }
    fold(Rows::dense(rows, rows_, all.size(), element_size_).view({0, rows_}, held_), held_,
         call_.out);
  }

  void through_window(Window& window, Index width) const {
    const auto inbox = [&](int owner) {
      return window.inboxes() + owner * rows_ * width * element_size_;
    };
    const auto result = [&](int owner) { return window.results() + owner * width * out_size_; };
    for (Index at = 0; at < longest_share(); at += width) {
      for_each_peer([&](int owner) {
        const Range columns = share_of(owner).slice(at, width);
        if (columns.empty()) return;
        stage_at(columns, inbox(owner) + own_rows_.begin * columns.size() * element_size_);
      });
      window.barrier();
      const Range own = share_of(call_.self).slice(at, width);
      fold(Rows::dense(inbox(call_.self), rows_, own.size(), element_size_), own,
           scattered_ ? out_at(own) : result(call_.self));
      window.barrier();
      if (scattered_ || held_.empty()) continue;
      for_each_peer([&](int owner) {
        const Range columns = share_of(owner).slice(at, width);
        call_.engine.copy(out_at(columns), result(owner), columns.size() * out_size_);
      });
    }
  }

  void through_messages() const {
    const Index width =
        std::clamp<Index>(piece_bytes(call_.engine) / (rows_ * element_size_), 1, longest_share());
    const packed::Scratch inbox(call_.engine, rows_ * width * element_size_);
    const bool to_root = call_.pattern.kind == Kind::kReduce;
    const packed::Scratch results(call_.engine, to_root ? width * out_size_ : 0);
    for (Index at = 0; at < longest_share(); at += width) {
      const auto piece = [&](int owner) { return share_of(owner).slice(at, width); };
      transpose(
          call_, {[&](int process) { return subtrees_[process]; }, piece, element_size_},
          [&](Range columns, std::byte* space) { return stage(columns, space); }, inbox.get());
      const Range own = piece(call_.self);
      fold(Rows::dense(inbox.get(), rows_, own.size(), element_size_), own,
           to_root ? results.get() : out_at(own));
      if (!to_root) continue;
      const Send send = {call_.blocks.process_of(call_.pattern.root), results.get(),
                         own.size() * out_size_};
      std::vector<Receive> receives;
      for (int owner = 0; owner < call_.processes && !held_.empty(); ++owner) {
        receives.push_back({owner, out_at(piece(owner)), piece(owner).size() * out_size_});
      }
      call_.library.exchange({&send, 1}, receives);
    }
    if (call_.pattern.kind != Kind::kAllReduce) return;
    std::vector<Index> bytes(call_.processes);
    for (int owner = 0; owner < call_.processes; ++owner)
      bytes[owner] = share_of(owner).size() * out_size_;
    call_.library.move(Kind::kAllGather, Partition(bytes), 0, out_at(share_of(call_.self)),
                       call_.out);
  }

  [[nodiscard]] Partition ranks_by_process() const {
    std::vector<Index> sizes(call_.processes);
    for_each_peer([&](int process) { sizes[process] = call_.blocks[process].size(); });
    return Partition(sizes);
  }

  /// The columns that `owner` folds.
  [[nodiscard]] Range share_of(int owner) const {
    return scattered_ ? call_.held_by(owner)
                      : Partition(call_.pattern.columns, call_.processes)[owner];
  }
  [[nodiscard]] Index longest_share() const {
    Index longest = 0;
    for_each_peer([&](int owner) { longest = std::max(longest, share_of(owner).size()); });
    return longest;
  }
  [[nodiscard]] std::byte* out_at(Range columns) const {
    return call_.out + (columns.begin - held_.begin) * out_size_;
  }

  template <class Visit>
  void for_each_peer(Visit visit) const {
    for (int step = 0; step < call_.processes; ++step) visit((call_.self + step) % call_.processes);
  }

  const std::byte* stage(Range columns, std::byte* space) const {
    if (!states_) return stage_inputs(call_, columns, space);
    packed::fold_source(call_.engine, reduction_, call_.source, call_.blocks[call_.self], columns,
                        {.to_states = true,
                         .span = call_.blocks.subtree_ranks(),
                         .out = space,
                         .out_pitch = columns.size() * element_size_});
    return space;
  }
  void stage_at(Range columns, std::byte* place) const {
    const std::byte* staged = stage(columns, place);
    if (staged != place)
      call_.engine.copy(place, staged, own_rows_.size() * columns.size() * element_size_);
  }

  void fold(const Rows& rows, Range columns, std::byte* out) const {
    if (const auto& rounding = call_.collective.rounding)
      return call_.engine.replay({*rounding, reduction_.input, rows, columns.begin, out});
    call_.engine.fold(reduction_, {.rows = rows,
                                   .from_states = states_,
                                   .span = rows_,
                                   .ranks = call_.pattern.ranks,
                                   .out = out});
  }

  const Call& call_;
  const packed::Reduction& reduction_ = *call_.collective.reduction;
  /// What is sent: the states of subtrees; or inputs, where a subtree is one rank or the order is
  /// another.
  bool states_ = call_.blocks.subtree_ranks() > 1 && !call_.collective.rounding;
  Partition subtrees_ = call_.collective.rounding ? ranks_by_process() : call_.blocks.subtrees();
  Index element_size_ = states_ ? reduction_.state_size : size_of(reduction_.input);
  Index out_size_ = size_of(reduction_.output);
  Index rows_ = subtrees_.total();
  Range own_rows_ = subtrees_[call_.self];
  Range held_ = call_.held_by(call_.self);
  bool scattered_ = call_.pattern.kind == Kind::kReduceScatter;
};

}  // namespace

void reduce_in_order(const Call& call) { OrderedReduce(call).run(); }

}  // namespace vrank::real
