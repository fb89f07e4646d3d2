#include <vrank/problems/run.hpp>

#include <algorithm>

#include <vrank/files/writer.hpp>

#include "digest.hpp"

namespace vrank::problems {

RunReport run(const Problem& problem, const Backend& backend, real::Route route,
              const std::optional<std::string>& path) {
  constexpr Index kHeadElements = 8;
  const std::vector<TensorInfo>& outputs = problem.summary().outputs;
  const auto execution = problem.prepare(backend, {route});
  execution->launch();
  backend.engine().wait();
  RunReport report = {.calls = execution->take_calls()};

  std::optional<files::Writer> writer;
  if (path && backend.process() == 0) writer.emplace(*path, outputs);
  std::vector<Digest> digests(outputs.size());
  for (const TensorInfo& info : outputs) report.outputs.push_back({info});
  std::size_t current = 0;
  Index filled = 0;
  execution->collect([&](std::span<const std::byte> bytes) {
    if (writer) writer->append(bytes);
    while (!bytes.empty()) {
      OutputReport& output = report.outputs[current];
      const auto part = bytes.first(std::min(std::ssize(bytes), output.info.bytes() - filled));
      digests[current].add(part);
      const Index shown = std::clamp(kHeadElements * size_of(output.info.dtype) - filled, Index{0},
                                     std::ssize(part));
      output.head.insert(output.head.end(), part.begin(), part.begin() + shown);
      bytes = bytes.subspan(part.size());
      filled += std::ssize(part);
      if (filled == output.info.bytes()) {
        ++current;
        filled = 0;
      }
    }
  });
  together(backend.world(), [&] {
    if (writer) writer->commit();
  });
  for (std::size_t i = 0; i < outputs.size(); ++i) report.outputs[i].digest = digests[i].hex();
  return report;
}

}  // namespace vrank::problems
