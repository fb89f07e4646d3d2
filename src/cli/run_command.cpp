#include <fmt/format.h>

#include <vrank/files/writer.hpp>
#include <vrank/oracle/judge.hpp>
#include <vrank/problems/run.hpp>

#include "request_options.hpp"
#include "view.hpp"

namespace vrank::cli {
namespace {

std::string first_values(const problems::OutputReport& output) {
  const DType dtype = output.info.dtype;
  const Index shown = std::ssize(output.head) / size_of(dtype);
  std::string text;
  for (Index i = 0; i < shown; ++i)
    text += ' ' + to_text(oracle::element_at(dtype, output.head.data(), i).got, dtype);
  return shown < element_count(output.info.shape) ? text + " ..." : text;
}

class RunCommand final : public JobCommand {
 public:
  RunCommand() : JobCommand(Purpose::kOneResult) {}

  void declare(Parser& parser) override {
    declare_request(parser, options.request, Scope::kAny);
    declare_distribution(parser, options.request);
    declare_rounding(parser, options.request.rounding, "Add as a real library does");
    declare_placement(parser, "cpu, cuda, mpi, nccl or auto [auto]",
                      "On a real backend: library or ordered [ordered]");
    parser.text("-o,--output", "FILE", output_, "Write the result: .npy, .npz or .safetensors");
  }

 protected:
  [[nodiscard]] problems::Terms review(const Job& job) const override {
    if (options.request.rounding.given() && job.routes[0] == real::Route::kLibrary)
      throw InputError(
          "the library route has an order of its own, and takes no --order, --accumulate or "
          "--divide");
    if (output_ && job.speaks())
      files::check_writable(*output_, job.problems[0]->summary().outputs);
    return {};
  }
  Status run(const Job& job) override;

 private:
  std::optional<std::string> output_;
};

Status RunCommand::run(const Job& job) {
  const problems::Problem& problem = *job.problems[0];
  const problems::Backend backend(*job.backends[0], job.world);
  const auto route = backend.kind().is_real() ? std::optional(job.routes[0]) : std::nullopt;
  if (const auto reason = route ? problem.obstacle(backend, *route) : std::nullopt) {
    throw problems::AgreedError<BackendError>(
        fmt::format("the {} route is not available: {}", name_of(*route), *reason));
  }
  const problems::RunReport report = problems::run(problem, backend, job.routes[0], output_);
  if (!job.speaks()) return kFine;

  const problems::Summary& summary = problem.summary();
  Json document = describe(summary, backend.kind().name, route);
  std::string text = fmt::format("{} over {} ranks of {} on {}", title(summary), summary.ranks,
                                 name_of(summary.dtype), backend.kind().name);
  if (route) {
    document["processes"] = backend.processes();
    document["calls"] = report.calls;
    text += fmt::format(", {} route, {} processes", name_of(*route), backend.processes());
  }
  if (!summary.files.empty()) document["files"] = summary.files;
  for (const problems::OutputReport& output : report.outputs) {
    const TensorInfo& info = output.info;
    document["outputs"][info.name] = {
        {"dtype", name_of(info.dtype)}, {"shape", info.shape}, {"digest", output.digest}};
    text += fmt::format("\n{}: {} {}, digest {}\n {}", info.name, name_of(info.dtype),
                        to_string(info.shape), output.digest, first_values(output));
  }
  job.options.json ? print(document) : print(text + '\n');
  return kFine;
}

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace vrank::cli
