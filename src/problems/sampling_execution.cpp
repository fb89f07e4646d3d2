#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include <vrank/oracle/judge.hpp>
#include <vrank/packed/importance.hpp>

#include "results.hpp"
#include "sampling_problem.hpp"

namespace vrank::problems {
namespace {

/// The model and room for the results, in an engine's memory.
struct Sampler {
  Sampler(packed::Engine& on, const SamplingJob& of) : engine(on), job(of) {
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
  Staged source{engine, job.samples};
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

class SamplingExecution final : public Execution {
 public:
  SamplingExecution(const SamplingJob& job, const Backend& backend, const Setup& setup)
      : job_(job),
        group_(backend.all().get()),
        world_(backend.world()),
        route_(setup.route),
        ranks_(real::RankBlocks(job.shards.parts(), backend.processes())[backend.process()]) {
    together(world_, [&] {
      sampler_ = std::make_unique<Sampler>(backend.engine(), job);
      const Range own = job.shards[ranks_];
      if (loads_up_front(setup.loading, backend, sampler_->source,
                         own.size() * job.model.dimensions())) {
        sampler_->source.keep(own);
      }
    });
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
    const DType dtype = job_.samples.dtype;
    const Index dimensions = job_.model.dimensions();
    const Index ess_at = dimensions * size_of(dtype);
    const auto judge_all = [&](Index accused) {
      Sampler all(reference, job_);
      all.run_virtual();
      const std::vector<std::byte> defined = all.results();
      refuse_overflow(job_, defined);
      const auto host = packed::make_cpu_engine();
      Staged samples(*host, job_.samples);
      oracle::Finding finding =
          oracle::judge_sampling(dtype, job_.samples.rows, job_.model.at(job_.model.bytes().data()),
                                 samples, {got.data(), defined.data(), false, accused},
                                 {&got[ess_at], &defined[ess_at], false, accused});
      finding.first.rank = ranks_.begin;
      return finding;
    };
    // The result cannot be judged in parts, so one process does it for all that hold the same.
    const auto judge_share = [&](bool whole) {
      return whole || ranks_.begin == 0 ? judge_all(-1) : oracle::Finding{};
    };
    const auto describe = [&](Index byte) {
      return judge_all(std::min(byte / size_of(dtype), dimensions)).first;
    };
    return merge_findings(world_,
                          judge_replicas(world_, {got, judge_share, describe, size_of(dtype)}));
  }

 private:
  const SamplingJob& job_;
  Group* group_;  // both are null on a virtual backend
  real::HostCommunicator* world_;
  real::Route route_;
  Range ranks_;
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace

std::unique_ptr<Execution> prepare_sampling(const SamplingJob& job, const Backend& backend,
                                            const Setup& setup) {
  return std::make_unique<SamplingExecution>(job, backend, setup);
}

}  // namespace vrank::problems
