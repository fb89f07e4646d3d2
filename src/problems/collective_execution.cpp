#include <algorithm>
#include <deque>

#include <vrank/diagnosis/judge.hpp>
#include <vrank/diagnosis/order_file.hpp>

#include "collective_problem.hpp"
#include "dumps.hpp"
#include "results.hpp"

namespace vrank::problems {
namespace {

/// What one process does. The processes form teams, and each team takes some of the mesh's groups:
/// with a process for each rank, just the group that those ranks are.
struct Seat {
  Seat(const CollectiveJob& job, int process, int processes) {
    const Mesh& mesh = job.mesh;
    teams = std::min<Index>(processes, mesh.groups());
    const bool one_each = processes == mesh.ranks();
    team = one_each ? mesh.group_of(process) : process % teams;
    place = static_cast<int>(one_each ? mesh.member_of(process) : process / teams);
    mates = static_cast<int>(ceil_div(processes - team, teams));
    groups = ceil_div(mesh.groups() - team, teams);
    members = real::RankBlocks(mesh.members(), mates)[place];
    units = job.collective.pattern.held_by(members);
  }

  [[nodiscard]] Index group(Index nth) const { return team + nth * teams; }

  Index teams;
  Index team;
  int place;      ///< within the team
  int mates;      ///< processes in the team
  Index groups;   ///< that the team takes
  Range members;  ///< of each group, that this process holds
  Range units;    ///< of each group's result, that it ends up with
};

/// A run of the whole result that one process has.
struct Segment {
  Index at;    ///< byte of the whole result
  Index from;  ///< byte of the process's own
  Index bytes;
  int process;
};

class CollectiveExecution final : public Execution {
 public:
  CollectiveExecution(const CollectiveJob& job, const Summary& summary, const Backend& backend,
                      const Setup& setup)
      : job_(job),
        summary_(summary),
        backend_(backend),
        route_(setup.route),
        loading_(setup.loading),
        examines_(setup.examines),
        group_(backend.all()) {
    if (group_ && seat_.teams > 1) group_ = backend.split(static_cast<int>(seat_.team));
    together(backend_.world(), [&] {
      load();
      allocate(setup.in_place);
      bind();
      reset();
    });
  }

  void reset() override {
    poison(engine_, out_, seat_.groups * held_bytes_);
    if (!in_place_ || givers().empty()) return;
    const Rows row = kept_[0].fetch(seat_.members, {0, given_columns_});
    engine_.copy(in_place_at_, row.data, row.bytes());
  }

  void vary(Index iteration) override {
    input_ = job_.input.varied(iteration);
    if (input_.seed) load();
    bind();
    reset();
  }

  diagnosis::Learnt learn(double seconds) override {
    if (route_ != real::Route::kLibrary || job_.order_is_given) return {};
    diagnosis::Learnt learnt =
        diagnosis::learn(engine_, group_->team(), group_->processes(), collective_, seconds);
    job_.locate(seat_.group(0), learnt.fault);
    learnt.fault = merge_findings(backend_.world(), learnt.fault);
    standard_.collective.rounding = learnt.rounding;
    standard_.confirmed = learnt.rounding != nullptr;
    return learnt;
  }

  [[nodiscard]] const packed::Rounding* order() const override {
    return standard_.collective.rounding.get();
  }

  void launch() override {
    if (bound_) return bound_();
    if (all_groups_) {
      return packed::reduce_groups(engine_, *collective_.reduction, job_.mesh, *all_groups_, out_);
    }
    for (Index nth = 0; nth < seat_.groups; ++nth) {
      Source& source = kept_.empty() ? aimed(streamed_, nth) : kept_[nth];
      std::byte* out = out_ + nth * held_bytes_;
      if (group_) {
        group_->team().run(route_, collective_, source, out);
      } else {
        packed::run(engine_, collective_, source, seat_.units, out);
      }
    }
  }

  std::vector<std::string> take_calls() override {
    if (!group_) return {};
    std::vector<std::string> calls = group_->team().library().take_calls();
    if (seat_.teams > 1) calls.insert(calls.begin(), "MPI_Comm_split");
    return calls;
  }

  void collect(const Sink& sink) override {
    const int self = backend_.process();
    std::vector<Segment> segments;
    for (int process = self; process < (self == 0 ? backend_.processes() : self + 1); ++process) {
      add_segments(process, segments);
    }
    std::ranges::sort(segments, {}, &Segment::at);
    for (const Segment& segment : segments) {
      const auto give = [&](Range piece, const Sink& take) {
        take(packed::OnHost(engine_, out_ + segment.from + piece.begin, piece.size()).bytes());
      };
      hand_over(backend_.world(), segment.process, segment.bytes, give, sink);
    }
  }

  oracle::Finding judge(packed::Engine& reference) override {
    Staged for_oracle(*host_, input_);
    Staged for_reference(reference, input_);
    oracle::Finding finding;
    for (Index nth = 0; nth < seat_.groups; ++nth)
      finding.merge(
          judge_group(nth, {reference, aimed(for_reference, nth), aimed(for_oracle, nth)}));
    return merge_findings(backend_.world(), finding);
  }

  std::vector<std::string> save(const std::string& folder,
                                const oracle::Finding& finding) override {
    FailureFiles saved(*backend_.world(), folder, summary_);
    saved.input(input_);
    for (const auto& [option, value] : job_.options) saved.option(option, value);
    packed::Collective order = standard_.collective;
    if (standard_.same_bits && diagnosis::takes_order(order)) {
      const DType wide = wide_dtype(order.input);
      order.rounding = diagnosis::make_rounding({"tree", wide}, order);
    }
    if (order.rounding && (standard_.confirmed || standard_.same_bits)) {
      saved.text(
          "--order", "order.json",
          diagnosis::format_order(*order.rounding, order, group_->team().library().version()));
    }
    const bool one_copy_each = job_.mesh.groups() == 1 || backend_.processes() == job_.mesh.ranks();
    if (finding.ground == oracle::Ground::kRanksDiffer && one_copy_each) {
      if (backend_.processes() < job_.mesh.ranks())
        saved.option("--processes", std::to_string(backend_.processes()));
      saved.copies({{"result", collective_.output, pattern_.result_shape(input_.row_shape)}},
                   packed::OnHost(engine_, out_, held_bytes_).bytes());
    } else {
      saved.result(*this);
    }
    return saved.finish();
  }

  [[nodiscard]] int process_of(Index rank) const override {
    const Mesh& mesh = job_.mesh;
    if (backend_.processes() == mesh.ranks()) return static_cast<int>(rank);
    const Seat first(job_, static_cast<int>(mesh.group_of(rank) % seat_.teams),
                     backend_.processes());
    const int place =
        real::RankBlocks(mesh.members(), first.mates).process_of(mesh.member_of(rank));
    return static_cast<int>(first.team + place * seat_.teams);
  }

 private:
  Staged& aimed(Staged& source, Index nth) const {
    source.aim(job_.mesh.rank_of(seat_.group(nth), 0), job_.mesh.stride());
    return source;
  }

  void load() {
    const Input& input = input_;
    const Index rows = seat_.groups * seat_.members.size();
    const bool one_row = group_ && rows == 1;
    if (!one_row && !loads_up_front(loading_, backend_, streamed_, rows * pattern_.columns)) return;
    if (!group_ && seat_.groups > 1 && collective_.is_one_fold() && !input.masked()) {
      all_groups_ = streamed_.fetch({0, input.rows}, {0, pattern_.columns});
      return;
    }
    while (std::ssize(kept_) < seat_.groups) kept_.emplace_back(engine_, input, backend_.threads());
    for (Index nth = 0; nth < seat_.groups; ++nth) aimed(kept_[nth], nth).keep(givers());
  }

  void bind() {
    if (!group_ || kept_.size() != 1) return;
    Source& source = in_place_ ? static_cast<Source&>(*in_place_) : kept_[0];
    bound_ = group_->team().bind(route_, collective_, source, out_);
  }

  /// Only the root gives anything to a scatter or a broadcast.
  [[nodiscard]] Range givers() const {
    if (!only_root_gives(pattern_.kind)) return seat_.members;
    return {pattern_.root, pattern_.root + (seat_.members.contains(pattern_.root) ? 1 : 0)};
  }

  /// In place, the shorter of input and result lies where its block is in the longer, as in NCCL.
  void allocate(bool in_place) {
    const Index size = size_of(collective_.input);
    const Index row_bytes = in_place ? pattern_.blocks.total() * size : 0;
    buffer_ = engine_.allocate(std::max(row_bytes, seat_.groups * held_bytes_));
    out_ = buffer_.get();
    if (!in_place) return;
    const Range block = pattern_.blocks[seat_.members];
    const bool gathering = gathers(pattern_.kind);
    in_place_at_ = out_ + (gathering ? block.begin * size : 0);
    in_place_.emplace(Rows::dense(in_place_at_, 1, pattern_.columns, size), seat_.members.begin);
    given_columns_ = gathering ? block.size() : pattern_.columns;
    if (cuts_rows(pattern_.kind)) out_ += block.begin * size;
  }

  void add_segments(int process, std::vector<Segment>& segments) const {
    const Seat seat(job_, process, backend_.processes());
    const Range held = pattern_.elements(seat.units);
    if (held.empty() || (pattern_.replicated() && seat.place != 0)) return;
    const Index size = size_of(collective_.output);
    const bool strided = job_.interleaves_groups();
    for (Index nth = 0; nth < seat.groups; ++nth) {
      for_each_slice(held, strided ? pattern_.columns : held.size(), [&](Range run) {
        segments.push_back({job_.whole_index(seat.group(nth), run.begin) * size,
                            (nth * held.size() + run.begin - held.begin) * size, run.size() * size,
                            process});
      });
    }
  }

  /// A route that computes with vrank's kernels must follow the order, or give the defined bits.
  [[nodiscard]] diagnosis::Standard first_standard() const {
    const bool own_kernels = !group_ || route_ == real::Route::kOrdered;
    const packed::Rounding* order = collective_.rounding.get();
    diagnosis::Standard standard = {collective_};
    standard.confirmed = order != nullptr && (own_kernels || order->confirmed);
    if (standard.confirmed) standard.wire = order->accumulate;
    // exp and log differ between processors and GPUs.
    standard.same_bits = own_kernels && order == nullptr && collective_.op() != "logsumexp";
    return standard;
  }

  oracle::Finding judge_group(Index nth, const diagnosis::Inputs& inputs) {
    const packed::OnHost got(engine_, out_ + nth * held_bytes_, held_bytes_);
    const Index size = size_of(collective_.output);
    const auto judge_units = [&](Range units, Index accused = -1) {
      const std::byte* own =
          got.bytes().data() + collective_.bytes({seat_.units.begin, units.begin});
      return diagnosis::judge(standard_, inputs, units, seat_.members, own, accused);
    };
    const auto judge_share = [&](bool whole) {
      oracle::Finding finding = judge_units(
          whole ? seat_.units : Partition(seat_.units.size(), seat_.mates)[seat_.place]);
      if (!whole) finding.first.rank = 0;  // all hold the same
      return finding;
    };
    const auto describe = [&](Index byte) {
      const Index index = byte / size;
      const Index unit = pattern_.unit_of(index);
      return judge_units({unit, unit + 1}, index).first;
    };
    oracle::Finding finding = pattern_.replicated()
                                  ? judge_replicas(group_ ? &group_->processes() : nullptr,
                                                   {got.bytes(), judge_share, describe, size})
                                  : judge_units(seat_.units);
    if (examines_ && (finding.fails() || finding.replayed < finding.compared)) {
      const auto read = [&](Range elements, std::byte* to) {
        const Index first = elements.begin - pattern_.elements(seat_.units).begin;
        std::ranges::copy(got.bytes().subspan(first * size, elements.size() * size), to);
      };
      oracle::examine(standard_.claim(seat_.units, seat_.members), inputs.on_host, read, finding);
    }
    job_.locate(seat_.group(nth), finding);
    return finding;
  }

  const CollectiveJob& job_;
  const Summary& summary_;
  const Backend& backend_;
  real::Route route_;
  Loading loading_;
  bool examines_;
  std::shared_ptr<Group> group_;  // null on a virtual backend
  const packed::Collective& collective_ = job_.collective;
  const Pattern& pattern_ = collective_.pattern;
  packed::Engine& engine_ = backend_.engine();
  Seat seat_{job_, backend_.process(), backend_.processes()};
  Index held_bytes_ = collective_.bytes(seat_.units);
  diagnosis::Standard standard_ = first_standard();
  std::unique_ptr<packed::Engine> host_ = packed::make_cpu_engine({.threads = backend_.threads()});
  packed::Buffer buffer_ = packed::no_buffer();
  std::byte* out_ = nullptr;

  std::function<void()> bound_;  // the whole launch, where the input stays in memory
  std::optional<Resident> in_place_;
  std::byte* in_place_at_ = nullptr;
  Index given_columns_ = 0;

  // The input is in one of these: kept for each group, kept whole for one fold, or streamed.
  Input input_ = job_.input;
  std::deque<Staged> kept_;
  std::optional<Rows> all_groups_;
  Staged streamed_{engine_, input_, backend_.threads()};
};

}  // namespace

std::unique_ptr<Execution> prepare_collective(const CollectiveJob& job, const Summary& summary,
                                              const Backend& backend, const Setup& setup) {
  return std::make_unique<CollectiveExecution>(job, summary, backend, setup);
}

}  // namespace vrank::problems
