#include "sampling_problem.hpp"

#include <fmt/format.h>

#include "digest.hpp"

namespace vrank::problems {
namespace {

constexpr Index kDefaultComponents = 3;

/// Reads across files, each of which holds one shard.
Reader shard_reader(const std::vector<files::TensorFile>& files, const Partition& shards) {
  return [=](Range rows, Range columns, std::byte* out) {
    for (Index row = rows.begin; row < rows.end;) {
      const Index shard = shards.part_of(row);
      const TensorInfo& info = files[shard].info();
      const Range run = {row, std::min(rows.end, shards[shard].end)};
      files[shard].read(info.shape[1], run.shifted(-shards[shard].begin), columns, out);
      out += run.size() * columns.size() * size_of(info.dtype);
      row = run.end;
    }
  };
}

Reader draw_from_proposal(DType dtype, const HostModel& model, std::uint64_t seed) {
  return [=](Range rows, Range columns, std::byte* out) {
    visit_float(dtype, [&]<class T>(std::type_identity<T>) {
      packed::make_cpu_engine()->generate({dtype, seed, rows, 1, columns, out});
      const Gaussian<Wide<T>> q(model.at(model.bytes().data()), 0);
      auto* x = reinterpret_cast<T*>(out);
      for (Index row = 0; row < rows.size(); ++row) {
        for (Index d = columns.begin; d < columns.end; ++d, ++x)
          *x = narrow<T>(q.mu[d] + q.std[d] * widen(*x));
      }
    });
  };
}

SamplingJob make_job(const Entry& entry, const Request& request,
                     const std::vector<files::TensorFile>& files) {
  const DType dtype = files.empty() ? request.dtype.value_or(entry.dtype) : files[0].info().dtype;
  if (!is_float(dtype))
    throw InputError(fmt::format("{} takes float samples, not {}", entry.name, name_of(dtype)));
  if (!files.empty() && !request.model) throw InputError("samples from a file need --model");
  std::optional<HostModel> model;
  if (request.model) model = HostModel::load(*request.model, wide_dtype(dtype));

  Shape shape =
      request.shape.value_or(Shape{entry.shape[0], model ? model->dimensions() : entry.shape[1]});
  const auto check_shape = [&](std::string_view what, const Shape& given) {
    if (given.size() != 2 || given[1] < 1 || (model && given[1] != model->dimensions())) {
      throw InputError(fmt::format("{} is {}, but samples are (N, {})", what, to_string(given),
                                   model ? std::to_string(model->dimensions()) : "D"));
    }
  };
  check_shape("--shape", shape);
  std::vector<Index> sizes;
  for (const files::TensorFile& file : files) {
    check_shape(fmt::format("the shape of {}", file.label()), file.info().shape);
    sizes.push_back(file.info().shape[0]);
  }
  const Partition stored(sizes);
  const Index samples = files.empty() ? shape[0] : stored.total();
  if (samples < 1) throw InputError(fmt::format("{} needs at least one sample", entry.name));

  const std::uint64_t seed = request.seed.value_or(0);
  if (!model)
    model = HostModel::generate(request.components.value_or(kDefaultComponents), shape[1], seed,
                                wide_dtype(dtype));
  const Index ranks =
      Mesh(request.ranks.value_or(request.processes.value_or(kDefaultRanks))).ranks();
  Input input = {.dtype = dtype, .rows = samples, .row_shape = {shape[1]}};
  if (files.empty()) {
    input.redraw = [=](Index later) { return draw_from_proposal(dtype, *model, seed + later); };
  }
  input.read = files.empty() ? input.redraw(0) : shard_reader(files, stored);
  return {input, files.size() > 1 ? stored : Partition(samples, ranks), *model};
}

class SamplingProblem final : public Problem {
 public:
  SamplingProblem(const Entry& entry, const Request& request,
                  const std::vector<files::TensorFile>& files)
      : job_(make_job(entry, request, files)),
        summary_(summarise(entry, request, job_.samples, job_.shards.parts(), files)) {
    summary_.size_bytes = job_.shards[0].size() * job_.model.dimensions() * size_of(summary_.dtype);
    summary_.outputs = {{"weighted_mean", summary_.dtype, {job_.model.dimensions()}},
                        {"ess", wide_dtype(summary_.dtype), {}}};
    Digest model;
    model.add(job_.model.bytes());
    summary_.terms.emplace_back("model", model.hex());
  }

  [[nodiscard]] const Summary& summary() const override { return summary_; }

  [[nodiscard]] std::optional<std::string> obstacle(const Backend& backend,
                                                    real::Route route) const override {
    if (route == real::Route::kOrdered || backend.processes() == summary_.ranks)
      return std::nullopt;
    return std::string(real::kNeedsProcessARank);
  }

  [[nodiscard]] std::unique_ptr<Execution> prepare(const Backend& backend,
                                                   const Setup& setup) const override {
    return prepare_sampling(job_, summary_, backend, setup);
  }

  [[nodiscard]] diagnosis::Checked check(const std::vector<std::string>& results,
                                         const diagnosis::CheckOptions& options) const override {
    if (options.wire || options.scale != 1 || options.rounding.given())
      throw InputError(summary_.name +
                       " takes no --wire, --scale, --order, --accumulate or --divide");
    return {check_sampling(job_, summary_, results)};
  }

  [[nodiscard]] std::unique_ptr<Source> source(const Backend& backend) const override {
    return std::make_unique<Staged>(backend.engine(), job_.samples, backend.threads());
  }

 private:
  SamplingJob job_;
  Summary summary_;
};

}  // namespace

std::unique_ptr<Problem> make_sampling_problem(const Entry& entry, const Request& request) {
  return std::make_unique<SamplingProblem>(entry, request, open_files(request));
}

}  // namespace vrank::problems
