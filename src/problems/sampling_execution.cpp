#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include <vrank/diagnosis/judge.hpp>
#include <vrank/files/rank_order.hpp>
#include <vrank/packed/importance.hpp>

#include "dumps.hpp"
#include "results.hpp"
#include "sampling_problem.hpp"

namespace vrank::problems {
namespace {

/// The model and room for the results, in an engine's memory.
struct Sampler {
  Sampler(packed::Engine& on, const SamplingJob& of, int threads = 1)
      : engine(on), job(of), source(engine, job.samples, threads) {
    engine.copy(model.get(), job.model.bytes().data(), std::ssize(job.model.bytes()));
    poison_results();
  }

  void poison_results() const {
    poison(engine, mean.get(), mean_bytes);
    poison(engine, ess.get(), ess_bytes);
  }

  void run_virtual() { packed::run(engine, sampling, source, mean.get(), ess.get()); }

  /// The weighted mean, then the effective sample size.
  [[nodiscard]] std::vector<std::byte> results() const {
    std::vector<std::byte> bytes(mean_bytes + ess_bytes);
    engine.download(bytes.data(), mean.get(), mean_bytes);
    engine.download(&bytes[mean_bytes], ess.get(), ess_bytes);
    return bytes;
  }

  packed::Engine& engine;
  const SamplingJob& job;
  Staged source;
  Index mean_bytes = job.model.dimensions() * size_of(job.samples.dtype);
  Index ess_bytes = size_of(wide_dtype(job.samples.dtype));
  packed::Buffer model = engine.allocate(std::ssize(job.model.bytes()));
  packed::Buffer mean = engine.allocate(mean_bytes);
  packed::Buffer ess = engine.allocate(ess_bytes);
  packed::Sampling sampling = {job.samples.dtype, job.samples.rows, job.model.at(model.get())};
};

bool all_finite(DType dtype, const std::byte* data, Index count) {
  return std::ranges::all_of(std::views::iota(Index{0}, count), [&](Index i) {
    return std::isfinite(oracle::element_at(dtype, data, i).got);
  });
}

/// Finite samples have a finite answer, so results that are not finite mean an overflow.
void refuse_overflow(const SamplingJob& job, const std::vector<std::byte>& results) {
  const DType dtype = job.samples.dtype;
  const Range dimensions = {0, job.model.dimensions()};
  if (all_finite(dtype, results.data(), dimensions.end)) return;
  const auto host = packed::make_cpu_engine();
  Staged samples(*host, job.samples);
  bool finite = true;
  for_each_slice({0, job.samples.rows}, ceil_div(samples.tile_elements(), dimensions.end),
                 [&](Range some) {
                   finite = finite && all_finite(dtype, samples.fetch(some, dimensions).data,
                                                 some.size() * dimensions.end);
                 });
  if (!finite) return;
  throw InputError(fmt::format("a log density or a weighted sum of these samples overflows {}{}",
                               name_of(wide_dtype(dtype)),
                               dtype == DType::kFloat64 ? "" : "; give them as float64"));
}

oracle::Finding judge_results(const SamplingJob& job, packed::Engine& reference,
                              const std::vector<std::byte>& got, Index rank, Index accused = -1) {
  Sampler all(reference, job);
  all.run_virtual();
  const std::vector<std::byte> defined = all.results();
  refuse_overflow(job, defined);
  const auto host = packed::make_cpu_engine();
  Staged samples(*host, job.samples);
  oracle::Finding finding = oracle::judge_sampling(
      job.samples.dtype, job.samples.rows, job.model.at(job.model.bytes().data()), samples,
      {got.data(), defined.data(), false, accused},
      {&got[all.mean_bytes], &defined[all.mean_bytes], false, accused});
  finding.first.rank = rank;
  return finding;
}

/// `ess` counts as the element after the mean's last.
Index element_of(const SamplingJob& job, Index byte) {
  return std::min(byte / size_of(job.samples.dtype), job.model.dimensions());
}

class SamplingExecution final : public Execution {
 public:
  SamplingExecution(const SamplingJob& job, const Summary& summary, const Backend& backend,
                    const Setup& setup)
      : first_(job),
        summary_(summary),
        group_(backend.all().get()),
        world_(backend.world()),
        route_(setup.route),
        blocks_(job.shards.parts(), backend.processes()),
        ranks_(blocks_[backend.process()]) {
    together(world_, [&] {
      sampler_ = std::make_unique<Sampler>(backend.engine(), job_, backend.threads());
      const Range own = job.shards[ranks_];
      if (loads_up_front(setup.loading, backend, sampler_->source,
                         own.size() * job.model.dimensions())) {
        sampler_->source.keep(own);
      }
    });
  }

  void vary(Index iteration) override {
    job_.samples = first_.samples.varied(iteration);
    if (sampler_->source.keeps_rows()) sampler_->source.keep(job_.shards[ranks_]);
    reset();
  }

  void reset() override { sampler_->poison_results(); }

  void launch() override {
    if (group_ == nullptr) return sampler_->run_virtual();
    group_->team().run(route_, sampler_->sampling, sampler_->source, job_.shards[ranks_],
                       sampler_->mean.get(), sampler_->ess.get());
  }

  std::vector<std::string> take_calls() override {
    return group_ != nullptr ? group_->team().library().take_calls() : std::vector<std::string>();
  }

  void collect(const Sink& sink) override {
    together(world_, [&] {
      if (ranks_.begin != 0) return;
      const std::vector<std::byte> results = sampler_->results();
      refuse_overflow(job_, results);
      sink(results);
    });
  }

  oracle::Finding judge(packed::Engine& reference) override {
    const std::vector<std::byte> got = sampler_->results();
    // The result cannot be judged in parts, so one process does it for all that hold the same.
    const auto judge_share = [&](bool whole) {
      return whole || ranks_.begin == 0 ? judge_results(job_, reference, got, ranks_.begin)
                                        : oracle::Finding{};
    };
    const auto describe = [&](Index byte) {
      return judge_results(job_, reference, got, ranks_.begin, element_of(job_, byte)).first;
    };
    return merge_findings(
        world_, judge_replicas(world_, {got, judge_share, describe, size_of(job_.samples.dtype)}));
  }

  std::vector<std::string> save(const std::string& folder,
                                const oracle::Finding& /*finding*/) override {
    FailureFiles saved(*world_, folder, summary_);
    saved.input(job_.samples);
    saved.tensors("--model", "model.safetensors", job_.model.tensors(),
                  [&](const Sink& sink) { sink(job_.model.bytes()); });
    saved.copies(summary_.outputs, sampler_->results());
    return saved.finish();
  }

  [[nodiscard]] int process_of(Index rank) const override { return blocks_.process_of(rank); }

 private:
  const SamplingJob& first_;
  SamplingJob job_ = first_;  // with the samples of this iteration
  const Summary& summary_;
  Group* group_;  // both are null on a virtual backend
  real::HostCommunicator* world_;
  real::Route route_;
  real::RankBlocks blocks_;
  Range ranks_;
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace

std::unique_ptr<Execution> prepare_sampling(const SamplingJob& job, const Summary& summary,
                                            const Backend& backend, const Setup& setup) {
  return std::make_unique<SamplingExecution>(job, summary, backend, setup);
}

oracle::Finding check_sampling(const SamplingJob& job, const Summary& summary,
                               const std::vector<std::string>& results) {
  const auto host = packed::make_cpu_engine();
  std::vector<std::vector<std::byte>> copies;
  for (const std::string& path : files::rank_files(results)) {
    std::vector<std::byte>& copy = copies.emplace_back();
    for (const TensorInfo& due : summary.outputs) {
      const auto file = files::TensorFile::open_named(path, due.name);
      const Index count = element_count(due.shape);
      if (file.info().dtype != due.dtype || element_count(file.info().shape) != count) {
        throw InputError(fmt::format("{} is {} {}, but should be {} {}", file.label(),
                                     name_of(file.info().dtype), to_string(file.info().shape),
                                     name_of(due.dtype), to_string(due.shape)));
      }
      copy.resize(copy.size() + due.bytes());
      file.read(count, {0, 1}, {0, count}, &copy[copy.size() - due.bytes()]);
    }
  }
  return diagnosis::judge_copies(
      copies, size_of(job.samples.dtype),
      [&](Index copy) { return judge_results(job, *host, copies[copy], copy); },
      [&](Index copy, Index byte) {
        return judge_results(job, *host, copies[copy], copy, element_of(job, byte)).first;
      });
}

}  // namespace vrank::problems
