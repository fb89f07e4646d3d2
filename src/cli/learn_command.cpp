#include <fmt/format.h>

#include <limits>

#include <vrank/diagnosis/order_file.hpp>
#include <vrank/files/text_file.hpp>

#include "request_options.hpp"
#include "view.hpp"

namespace vrank::cli {
namespace {

using diagnosis::Learnt;

/// Each tree, with the first elements that have it.
std::string trees_of(const Order& order) {
  constexpr Index kMostRunsShown = 3;
  std::vector<std::vector<std::string>> rows(order.trees() + 1, {"", ""});
  rows[0] = {"elements", "sum, from left to right"};
  std::vector<Index> runs(order.trees());
  Index begin = 0;
  for (const Order::Run& run : order.runs) {
    std::string& elements = rows[run.tree + 1][0];
    const Index nth = runs[run.tree]++;
    if (nth < kMostRunsShown)
      elements += fmt::format("{}{}-{}", nth > 0 ? ", " : "", begin, run.end - 1);
    if (nth == kMostRunsShown) elements += ", ...";
    if (nth == 0) rows[run.tree + 1][1] = to_text(order.tree(run.tree));
    begin = run.end;
  }
  const bool fused = std::ranges::count(order.leaves, Join::kFused, &Leaf::join) > 0;
  return table(rows, "") +
         (fused ? "\nA rank with an f is multiplied by 1/R and added in one rounding.\n" : "");
}

std::string as_text(const Learnt& learnt, const std::string& heading) {
  if (learnt.fault.fails()) {
    return paragraph(fmt::format("{}: the library has a fault, not an order. {}", heading,
                                 diagnosis::explain(learnt.fault, nullptr)));
  }
  if (learnt.fault.verdict == oracle::Verdict::kUndecided)
    return paragraph(fmt::format("{}. {}", heading, diagnosis::explain(learnt.fault, nullptr)));
  if (!learnt.rounding)
    return paragraph(
        fmt::format("{}: {}. Only the bound can judge its results.", heading, learnt.note));
  const packed::Rounding& rounding = *learnt.rounding;
  return fmt::format(
      "{}\n\n{}\n{}", heading, trees_of(*rounding.order),
      paragraph(fmt::format(
          "Each step is {}. Found in {} calls, and confirmed on {} random elements.{}",
          diagnosis::describe_steps(rounding.accumulate, rounding.divide), learnt.calls,
          learnt.confirmed_on,
          learnt.same_as ? " These are the trees of --order " + *learnt.same_as + '.' : "")));
}

class LearnCommand final : public JobCommand {
 public:
  LearnCommand() : JobCommand(Purpose::kTest) {}

  void declare(Parser& parser) override {
    declare_request(parser, options.request, Scope::kSums);
    declare_placement(parser, "mpi or nccl [mpi]", "Only library has an order to learn");
    parser.text("-o,--output", "FILE", output_, "Save the order, for --order");
  }

 protected:
  [[nodiscard]] problems::Terms review(const Job& job) const override {
    const problems::Problem& problem = *job.problems[0];
    if (problem.collective() == nullptr || !diagnosis::can_learn(*problem.collective())) {
      throw InputError(
          "learn takes a sum or a mean of one float or more, in an all-reduce, reduce or "
          "reduce-scatter");
    }
    if (options.backends.size() > 1 || job.routes[0] != real::Route::kLibrary)
      throw InputError("learn takes one backend, and its library route");
    if (job.processes != problem.summary().ranks)
      throw InputError("learn needs one process for each rank");
    if (output_ && job.speaks()) files::check_text_writable(*output_);
    return {};
  }

  Status run(const Job& job) override {
    const problems::Problem& problem = *job.problems[0];
    const problems::Summary& summary = problem.summary();
    const problems::Backend backend(*job.backends[0], job.world);
    const Learnt learnt = problem.prepare(backend, {real::Route::kLibrary})
                              ->learn(std::numeric_limits<double>::infinity());
    const std::string library = backend.all()->team().library().version();
    const bool found = learnt.rounding && status_of(learnt.fault.verdict) == kFine;
    problems::together(job.world.get(), [&] {
      if (!job.speaks()) return;
      const std::string file =
          found ? diagnosis::format_order(*learnt.rounding, *problem.collective(), library)
                : "null";
      if (found && output_) files::write_text(*output_, file);
      if (!options.json) {
        return print(
            as_text(learnt, fmt::format("{} of {} {} over {} ranks, on {}", title(summary),
                                        problem.collective()->pattern.columns,
                                        name_of(summary.dtype), summary.group_ranks, library)));
      }
      Json document = describe(summary, backend.kind().name, real::Route::kLibrary);
      document.update(
          {{"library", library},
           {"state", status_of(learnt.fault.verdict) != kFine ? "faulty" : name_of(learnt.state)},
           {"same_as", learnt.same_as ? Json(*learnt.same_as) : Json()},
           {"calls", learnt.calls},
           {"confirmed_on", learnt.confirmed_on},
           {"order", Json::parse(file)}});
      print(document);
    });
    return found ? kFine : learnt.fault.fails() ? kDisagree : kUndecided;
  }

 private:
  std::optional<std::string> output_;
};

}  // namespace

std::unique_ptr<Command> make_learn_command() { return std::make_unique<LearnCommand>(); }

}  // namespace vrank::cli
