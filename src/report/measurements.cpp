#include <vrank/report/measurements.hpp>

#include <filesystem>

#include "text.hpp"

namespace vrank::report {
namespace {

std::optional<Index> wrong_of(const latency::Timing& timing) {
  return timing.finding ? std::optional(timing.finding->wrong) : std::nullopt;
}

}  // namespace

Record to_record(const problems::Summary& summary, const latency::Contender& contender,
                 const latency::BenchOptions& options) {
  const latency::Hardware& hardware = contender.hardware;
  // Ranks that share a process have no link between them.
  const bool share = contender.route && hardware.processes < summary.ranks;
  // Which nodes a group of a mesh lies on is up to the launcher.
  const bool placed = !share && (hardware.nodes == 1 || summary.group_ranks == summary.ranks);
  const bool even = placed && hardware.even && summary.group_ranks % hardware.nodes == 0;
  const diagnosis::RoundingRequest rounding =
      contender.route == real::Route::kLibrary ? diagnosis::RoundingRequest{} : options.rounding;
  return {.gpu = hardware.gpu,
          .nodes = placed ? hardware.nodes : 0,
          .gpus_per_node = even ? summary.group_ranks / hardware.nodes : 0,
          .nccl_version = std::string(word_after(hardware.library, "NCCL ")),
          .collective = summary.name,
          .dtype = std::string(name_of(summary.dtype)),
          .ranks = summary.group_ranks,
          .op = summary.op,
          .backend = std::string(contender.name),
          .route = std::string(contender.route ? name_of(*contender.route) : ""),
          .cache = options.cache(),
          .order = std::filesystem::path(rounding.order.value_or("")).filename().string(),
          .accumulate = std::string(rounding.accumulate ? name_of(*rounding.accumulate) : ""),
          .divide = std::string(rounding.divide ? diagnosis::name_of(*rounding.divide) : ""),
          .shared_gpu = hardware.shared_gpu,
          .oversubscribed = hardware.oversubscribed,
          .cpu = hardware.cpu,
          .library = hardware.library,
          .tool = hardware.tool};
}

Record to_record(const problems::Summary& summary, const latency::Measurement& measurement,
                 const latency::BenchOptions& options) {
  Record record = to_record(summary, *measurement.contender, options);
  const latency::Timing& timing = measurement.out_of_place;
  record.bytes = measurement.bytes;
  record.time_us = timing.time_us;
  record.p99_us = timing.p99_us;
  record.skew_us = timing.skew_us;
  record.launch_us = timing.launch_us;
  record.wrong = wrong_of(timing);
  if (measurement.in_place) {
    record.in_place_time_us = measurement.in_place->time_us;
    record.in_place_wrong = wrong_of(*measurement.in_place);
  }
  return record;
}

}  // namespace vrank::report
