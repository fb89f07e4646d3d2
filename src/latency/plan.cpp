#include <vrank/latency/plan.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace vrank::latency {
namespace {

Shape shape_for(const problems::Summary& summary, Index bytes) {
  const Index size = size_of(summary.dtype);
  if (summary.name == "importance-sampling") {
    const Index dimensions = summary.outputs[0].shape[0];
    return {element_count({bytes / size / dimensions, summary.ranks}), dimensions};
  }
  if (!gathers(summary.kind) && !cuts_rows(summary.kind)) return {bytes / size};
  // nccl-tests cuts blocks to a multiple of 16 bytes, and so measures nothing for smaller ones.
  constexpr Index kAlignment = 16;
  const Index block = bytes / summary.group_ranks;
  const Index count = (block < kAlignment ? block : block - block % kAlignment) / size;
  return {gathers(summary.kind) ? count : count * summary.group_ranks};
}

}  // namespace

Plan plan_sweep(const problems::Request& request, const problems::Summary& summary,
                const Sweep& sweep) {
  problems::Request sized = request;
  sized.ranks = summary.ranks;
  if (!sweep.given()) return {{sized}};
  const auto refuse = [](bool given, const char* what) {
    if (given) throw InputError(fmt::format("-b, -e, -f and -i set the size, and so do {}", what));
  };
  refuse(request.shape.has_value(), "the numbers of --shape");
  refuse(!request.files.empty() || request.mask, "files");
  refuse(request.counts || request.lengths, "--counts and --lengths");
  Plan plan;
  for (const Index bytes : sweep.sizes()) {
    const Shape shape = shape_for(summary, bytes);
    if (shape[0] == 0 && (bytes > 0 || shape.size() > 1)) {
      ++plan.too_small;
    } else if (shape != sized.shape) {
      sized.shape = shape;
      plan.requests.push_back(sized);
    }
  }
  if (plan.requests.empty())
    throw InputError("every size is too small to give each rank an element; raise -e");
  return plan;
}

void check_memory(const problems::Summary& summary, const problems::BackendKind& kind,
                  int processes, int local_processes) {
  if (kind.on_gpu) return;  // a GPU refuses what it cannot hold; a host may promise it, and kill
  double results = 0;
  for (const TensorInfo& output : summary.outputs)
    results += static_cast<double>(element_count(output.shape)) * size_of(output.dtype);
  if (replicates(summary.kind))
    results *= static_cast<double>(std::min<Index>(processes, summary.group_ranks));
  const Index inputs =
      summary.input_bytes / (only_root_gives(summary.kind) ? summary.group_ranks : 1);
  const double needed = (static_cast<double>(inputs) + results) * local_processes / processes;
  const auto present = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (needed > present) {
    throw InputError(fmt::format(
        "at size {}, {} needs {:.1f} GiB of this host's {:.1f} GiB; lower the size or the ranks",
        size_text(summary.size_bytes), kind.name, needed / 0x1p30, present / 0x1p30));
  }
}

}  // namespace vrank::latency
