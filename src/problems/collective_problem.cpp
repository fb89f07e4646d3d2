#include "collective_problem.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include <vrank/files/rank_order.hpp>

namespace vrank::problems {
namespace {

Input generated_input(const Entry& entry, const Request& request) {
  Index ranks = request.processes.value_or(kDefaultRanks);
  if (request.counts) ranks = std::ssize(*request.counts);
  if (request.lengths) ranks = std::ssize(*request.lengths);
  if (request.mesh) ranks = element_count(*request.mesh);
  Input input = {request.dtype.value_or(entry.dtype), ranks, request.shape.value_or(entry.shape),
                 request.seed.value_or(0)};
  input.distribution = request.distribution.value_or(Distribution{});
  if (request.distribution && !is_float(input.dtype))
    throw InputError("--distribution and --scale are for floats");
  if (request.mask) {
    // A mask by itself says how large the input is.
    const Shape masked = files::TensorFile::open(*request.mask).info().shape;
    if (!masked.empty()) input.rows = masked[0];
    if (!masked.empty() && !request.shape) input.row_shape = {masked.begin() + 1, masked.end()};
  } else if (request.counts && !request.shape) {
    const Partition blocks(*request.counts);
    input.row_shape = {gathers(entry.kind) ? std::ranges::max(*request.counts) : blocks.total()};
  }
  input.rows = request.ranks.value_or(input.rows);
  return input;
}

void add_mask(const Request& request, Input& input) {
  const Index columns = input.columns();
  if (input.length_of && (request.mask || request.lengths)) {
    throw InputError(
        "files of differing lengths are their own mask, and take no --mask or --lengths");
  }
  if (request.mask) {
    input.read_mask = mask_from_file(*request.mask, input);
  } else if (request.lengths) {
    const std::vector<Index>& lengths = *request.lengths;
    check_lengths(lengths, input.rows, columns);
    input.length_of = [lengths](Index row) { return lengths[row]; };
  } else if (input.seed) {
    input.length_of = [columns](Index row) {
      constexpr std::array<Index, 4> kTwentieths = {8, 12, 10, 18};
      return columns * kTwentieths.at(row % 4) / 20;
    };
  } else if (request.files.size() == 1) {
    throw InputError("a packed file needs --mask or --lengths to say which slots are valid");
  }
}

/// Files of differing lengths give a gather its counts.
std::optional<std::vector<Index>> take_counts(const Entry& entry, const Request& request,
                                              Input& input) {
  if (!gathers(entry.kind) || !input.length_of) return request.counts;
  if (request.counts || request.mesh)
    throw InputError("files of differing lengths take no --counts or --mesh");
  std::vector<Index> counts(input.rows);
  for (Index rank = 0; rank < input.rows; ++rank) counts[rank] = input.length_of(rank);
  input.length_of = nullptr;
  return counts;
}

CollectiveJob make_job(const Entry& entry, const Request& request,
                       const std::vector<files::TensorFile>& files) {
  const bool masked = entry.family == Family::kMasked;
  Input input = files.empty() ? generated_input(entry, request)
                              : input_from_files(files, masked || gathers(entry.kind));
  const Mesh mesh = request.mesh ? Mesh(*request.mesh, request.axis.value_or(0)) : Mesh(input.rows);
  if (request.mesh && request.mesh->size() > 1 && !request.axis) {
    throw InputError("--mesh needs --axis, the axis along which ranks form a group");
  }
  if (mesh.ranks() != input.rows) {
    throw InputError(
        fmt::format("the mesh has {} ranks, but the input has {}", mesh.ranks(), input.rows));
  }
  if (masked) add_mask(request, input);
  const auto counts = take_counts(entry, request, input);
  const Pattern pattern(entry.kind, mesh.members(), input.columns(), request.root.value_or(0),
                        counts);
  const DType dtype = input.dtype;
  if (!reduces(entry.kind)) return {std::move(input), mesh, {pattern, dtype}};

  if (entry.family != Family::kGeneral) {
    std::vector<std::string_view> taken;
    for (const DType other : kDTypes) {
      if (std::ranges::count(packed::reductions_on(other), entry.op, &packed::Reduction::name) >
          0) {
        taken.push_back(name_of(other));
      }
    }
    if (std::ranges::count(taken, name_of(dtype)) == 0) {
      throw InputError(fmt::format("{} cannot take {}; it takes {}", entry.name, name_of(dtype),
                                   fmt::join(taken, ", ")));
    }
  }
  return {std::move(input),
          mesh,
          {pattern, packed::find_reduction(request.op.value_or(std::string(entry.op)), dtype)}};
}

std::string order_term(const packed::Rounding* rounding) {
  if (rounding == nullptr) return "as defined";
  return rounding->name + ' ' + diagnosis::describe_steps(rounding->accumulate, rounding->divide);
}

class CollectiveProblem final : public Problem {
 public:
  CollectiveProblem(const Entry& entry, const Request& request,
                    const std::vector<files::TensorFile>& files)
      : job_(make_job(entry, request, files)),
        summary_(summarise(entry, request, job_.input, job_.input.rows, files)) {
    const packed::Collective& collective = job_.collective;
    const Pattern& pattern = collective.pattern;
    if (entry.family == Family::kGeneral) summary_.op = collective.op();
    job_.collective.rounding = diagnosis::make_rounding(request.rounding, collective);
    job_.order_is_given = request.rounding.order.has_value();
    job_.processes = request.processes;
    record_options(request);
    summary_.group_ranks = pattern.ranks;
    summary_.size_bytes = pattern.blocks.total() * size_of(collective.input);

    Shape shape = pattern.result_shape(job_.input.row_shape);
    if (job_.result_by_rank()) {
      shape[0] = job_.mesh.ranks();
    } else {
      shape.insert(shape.begin(), job_.mesh.group_shape().begin(), job_.mesh.group_shape().end());
    }
    summary_.outputs = {{"result", collective.output, shape}};
    const std::vector<Index> none;
    summary_.terms.insert(
        summary_.terms.end(),
        {{"op", summary_.op},
         {"root", std::to_string(pattern.root)},
         {"counts", term_of(request.counts.value_or(none))},
         {"lengths", term_of(request.lengths.value_or(none))},
         {"mask", request.mask ? "from a file" : "not given"},
         {"mesh", to_string(request.mesh.value_or(none))},
         {"axis", std::to_string(request.axis.value_or(0))},
         {"order", order_term(collective.rounding.get())},
         {"distribution",
          fmt::format("{} times {}", static_cast<int>(job_.input.distribution.family),
                      job_.input.distribution.scale)}});
  }

  [[nodiscard]] const Summary& summary() const override { return summary_; }

  [[nodiscard]] std::optional<std::string> obstacle(const Backend& backend,
                                                    real::Route route) const override {
    return backend.all()->team().obstacle(route, job_.collective, job_.mesh.groups());
  }

  [[nodiscard]] bool runs_in_place(const Backend& backend) const override {
    const packed::Collective& collective = job_.collective;
    const Kind kind = collective.pattern.kind;
    return backend.all() && backend.processes() == summary_.ranks && !job_.input.masked() &&
           collective.input == collective.output && !gives_row_a_rank(kind);
  }

  [[nodiscard]] std::unique_ptr<Execution> prepare(const Backend& backend,
                                                   const Setup& setup) const override {
    return prepare_collective(job_, summary_, backend, setup);
  }

  [[nodiscard]] diagnosis::Checked check(const std::vector<std::string>& results,
                                         const diagnosis::CheckOptions& options) const override {
    return check_collective(job_, summary_, files::rank_files(results), options);
  }

  [[nodiscard]] const packed::Collective* collective() const override { return &job_.collective; }

  [[nodiscard]] std::unique_ptr<Source> source(const Backend& backend) const override {
    auto staged = std::make_unique<Staged>(backend.engine(), job_.input, backend.threads());
    staged->aim(0, job_.mesh.stride());
    return staged;
  }

 private:
  void record_options(const Request& request) {
    const Pattern& pattern = job_.collective.pattern;
    const auto add = [&](const char* option, const auto& values) {
      job_.options.emplace_back(option, fmt::format("{}", fmt::join(values, ",")));
    };
    if (!summary_.op.empty()) add("--op", std::array{summary_.op});
    if (request.root) add("--root", std::array{pattern.root});
    if (request.mesh) add("--mesh", *request.mesh);
    if (request.axis) add("--axis", std::array{*request.axis});
    if (request.counts || (gathers(pattern.kind) && !pattern.blocks.is_even())) {
      std::vector<Index> counts(pattern.ranks);
      for (Index rank = 0; rank < pattern.ranks; ++rank) counts[rank] = pattern.blocks[rank].size();
      add("--counts", counts);
    }
  }

  CollectiveJob job_;
  Summary summary_;
};

}  // namespace

Index CollectiveJob::whole_index(Index group, Index index) const {
  const Pattern& pattern = collective.pattern;
  if (!result_by_rank()) return group * pattern.elements(pattern.units()).size() + index;
  return mesh.rank_of(group, index / pattern.columns) * pattern.columns + index % pattern.columns;
}

void CollectiveJob::locate(Index group, oracle::Finding& finding) const {
  if (finding.cause.rank) finding.cause.rank = mesh.rank_of(group, *finding.cause.rank);
  if (!finding.fails() && finding.ground != oracle::Ground::kUnlikely) return;
  finding.first.rank = mesh.rank_of(group, finding.first.rank);
  finding.first.index = whole_index(group, finding.first.index);
}

std::unique_ptr<Problem> make_collective_problem(const Entry& entry, const Request& request) {
  return std::make_unique<CollectiveProblem>(entry, request, open_files(request));
}

}  // namespace vrank::problems
