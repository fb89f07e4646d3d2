#include <algorithm>
#include <deque>

#include <vrank/oracle/judge.hpp>

#include "collective_problem.hpp"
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
    place = static_cast<int>(one_each ? process / mesh.stride() % mesh.members() : process / teams);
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
  CollectiveExecution(const CollectiveJob& job, const Backend& backend, const Setup& setup)
      : job_(job), backend_(backend), route_(setup.route), group_(backend.all()) {
    if (group_ && seat_.teams > 1) group_ = backend.split(static_cast<int>(seat_.team));
    together(backend_.world(), [&] {
      load(setup.loading);
      allocate(setup.in_place);
      reset();
    });
  }

  void reset() override {
    poison(engine_, out_, seat_.groups * held_bytes_);
    if (!in_place_ || givers().empty()) return;
    const Rows row = kept_[0].fetch(seat_.members, {0, given_columns_});
    engine_.copy(in_place_at_, row.data, row.bytes());
  }

  void launch() override {
    if (in_place_) return group_->team().run(route_, collective_, *in_place_, out_);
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
    std::vector<std::byte> received;
    for (const Segment& segment : segments) {
      for_each_slice({segment.from, segment.from + segment.bytes}, kPieceBytes, [&](Range piece) {
        if (segment.process != self) {
          received.resize(piece.size());
          backend_.world()->receive(segment.process, received);
          return sink(received);
        }
        const OnHost own(engine_, out_ + piece.begin, piece.size());
        self == 0 ? sink(own.bytes()) : backend_.world()->send(0, own.bytes());
      });
    }
  }

  oracle::Finding judge(packed::Engine& reference) override {
    const auto host = packed::make_cpu_engine({.threads = group_ ? 1 : 0});
    Staged for_oracle(*host, job_.input);
    Staged for_reference(reference, job_.input);
    oracle::Finding finding;
    for (Index nth = 0; nth < seat_.groups; ++nth) {
      finding.merge(judge_group(nth, reference, aimed(for_reference, nth), aimed(for_oracle, nth)));
    }
    return merge_findings(backend_.world(), finding);
  }

 private:
  Staged& aimed(Staged& source, Index nth) const {
    source.aim(job_.mesh.rank_of(seat_.group(nth), 0), job_.mesh.stride());
    return source;
  }

  void load(Loading loading) {
    const Input& input = job_.input;
    const Index rows = seat_.groups * seat_.members.size();
    const bool one_row = group_ && rows == 1;
    if (!one_row && !loads_up_front(loading, backend_, streamed_, rows * pattern_.columns)) return;
    if (!group_ && seat_.groups > 1 && collective_.reduction && !pattern_.units_are_ranks() &&
        !input.masked()) {
      all_groups_ = streamed_.fetch({0, input.rows}, {0, pattern_.columns});
      return;
    }
    for (Index nth = 0; nth < seat_.groups; ++nth)
      aimed(kept_.emplace_back(engine_, input), nth).keep(givers());
  }

  /// Only the root gives anything to a scatter or a broadcast.
  [[nodiscard]] Range givers() const {
    if (pattern_.kind != Kind::kScatter && pattern_.kind != Kind::kBroadcast) return seat_.members;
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

  /// Where an element of one group's result is in the whole result.
  [[nodiscard]] Index whole_index(Index group, Index index) const {
    if (!job_.result_by_rank()) return group * pattern_.elements(pattern_.units()).size() + index;
    return job_.mesh.rank_of(group, index / pattern_.columns) * pattern_.columns +
           index % pattern_.columns;
  }

  void add_segments(int process, std::vector<Segment>& segments) const {
    const Seat seat(job_, process, backend_.processes());
    const Range held = pattern_.elements(seat.units);
    if (held.empty() || (pattern_.replicated() && seat.place != 0)) return;
    const Index size = size_of(collective_.output);
    const bool strided = job_.result_by_rank() && job_.mesh.stride() > 1;
    for (Index nth = 0; nth < seat.groups; ++nth) {
      for_each_slice(held, strided ? pattern_.columns : held.size(), [&](Range run) {
        segments.push_back({whole_index(seat.group(nth), run.begin) * size,
                            (nth * held.size() + run.begin - held.begin) * size, run.size() * size,
                            process});
      });
    }
  }

  oracle::Finding judge_group(Index nth, packed::Engine& reference, Source& for_reference,
                              Source& for_oracle) {
    const OnHost got(engine_, out_ + nth * held_bytes_, held_bytes_);
    const std::string_view op = collective_.reduction ? collective_.reduction->name : "";
    // exp and log differ between processors and GPUs.
    const bool same_bits = route_ == real::Route::kOrdered && op != "logsumexp";
    const auto judge_units = [&](Range units, Index accused = -1) {
      const packed::Buffer computed = reference.allocate(collective_.bytes(units));
      packed::run(reference, collective_, for_reference, units, computed.get());
      const OnHost defined(reference, computed.get(), collective_.bytes(units));
      const std::byte* own =
          got.bytes().data() + collective_.bytes({seat_.units.begin, units.begin});
      return oracle::judge({pattern_,
                            op,
                            collective_.input,
                            collective_.output,
                            units,
                            seat_.members,
                            {own, defined.bytes().data(), same_bits, accused}},
                           for_oracle);
    };
    const Index size = size_of(collective_.output);
    const auto judge_share = [&](bool whole) {
      return judge_units(whole ? seat_.units
                               : Partition(seat_.units.size(), seat_.mates)[seat_.place]);
    };
    const auto describe = [&](Index byte) {
      const Index index = byte / size;
      const Index unit = gathers(pattern_.kind) ? pattern_.blocks.part_of(index) : index;
      return judge_units({unit, unit + 1}, index).first;
    };
    oracle::Finding finding = pattern_.replicated()
                                  ? judge_replicas(group_ ? &group_->processes() : nullptr,
                                                   {got.bytes(), judge_share, describe, size})
                                  : judge_units(seat_.units);
    if (finding.fails()) {
      finding.first.rank = job_.mesh.rank_of(seat_.group(nth), finding.first.rank);
      finding.first.index = whole_index(seat_.group(nth), finding.first.index);
    }
    return finding;
  }

  const CollectiveJob& job_;
  const Backend& backend_;
  real::Route route_;
  std::shared_ptr<Group> group_;  // null on a virtual backend
  const packed::Collective& collective_ = job_.collective;
  const Pattern& pattern_ = collective_.pattern;
  packed::Engine& engine_ = backend_.engine();
  Seat seat_{job_, backend_.process(), backend_.processes()};
  Index held_bytes_ = collective_.bytes(seat_.units);
  packed::Buffer buffer_ = packed::no_buffer();
  std::byte* out_ = nullptr;

  std::optional<Resident> in_place_;
  std::byte* in_place_at_ = nullptr;
  Index given_columns_ = 0;

  // The input is in one of these: kept for each group, kept whole for one fold, or streamed.
  std::deque<Staged> kept_;
  std::optional<Rows> all_groups_;
  Staged streamed_{engine_, job_.input};
};

}  // namespace

std::unique_ptr<Execution> prepare_collective(const CollectiveJob& job, const Backend& backend,
                                              const Setup& setup) {
  return std::make_unique<CollectiveExecution>(job, backend, setup);
}

}  // namespace vrank::problems
