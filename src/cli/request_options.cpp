#include "request_options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include <vrank/problems/problem.hpp>

namespace vrank::cli {

void declare_request(Parser& parser, problems::Request& request, Scope scope,
                     std::vector<std::string>* rank_counts) {
  parser.positional(
      "problem", "The collective: one of those below", scope != Scope::kAnyOrNone,
      [&](const std::string& name) { request.problem = problems::own_spelling(name); });
  parser.positionals("files", request.files,
                     "One packed tensor (R, ...), or one file a rank: .npy, .npz or .safetensors. "
                     "FILE:NAME picks a tensor",
                     false);

  parser.text("--dtype", "DTYPE",
              "Such as float32 or bfloat16, which a .npy file cannot say itself. Converts no file",
              [&](const std::string& name) { request.dtype = parse_dtype(name); });

  parser.group("Generated input");
  if (rank_counts != nullptr) {
    parser.list("--ranks", "N,N,...",
                "How many ranks; several counts, or 2:4096 for each power of two between [4]",
                [rank_counts](const std::string& count) { rank_counts->push_back(count); });
  } else {
    parser.number("--ranks", request.ranks, "How many ranks [4, or the launcher's count]");
  }
  parser.numbers("--shape", "AxB", request.shape,
                 "Of one rank, such as 16x48 or 16Mi; for importance-sampling, NxD in all");
  parser.number("--seed", request.seed, "Of the generator [0]");

  parser.group("Collectives");
  parser.text("--op", "OP", request.op,
              fmt::format("{} [sum]", fmt::join(packed::op_names(), ", ")));
  parser.number("--root", request.root, "Within a group [0]");
  parser.numbers("--counts", "N,N,...", request.counts,
                 "The size of each rank's block; in a gather, how much of its row each gives");
  parser.numbers("--mesh", "AxB", request.mesh, "Lay the ranks out on a grid ...");
  parser.number("--axis", request.axis, "... and run the collective in each group along this axis");

  parser.group("reduce-scatter-masked-sum");
  parser.text("--mask", "FILE", request.mask, "Bools, or 0 and 1, in the shape of the input");
  parser.numbers("--lengths", "N,N,...", request.lengths,
                 "The valid prefix of each rank's flattened row");

  if (scope != Scope::kSums) {
    parser.group("importance-sampling");
    parser.text("--model", "FILE", request.model,
                "Holds mix_weights, mix_mus, mix_stds, q_mu and q_std");
    parser.number("--components", request.components, "K of a generated model [3]");
  }

  parser.footer("Problems:" + problems::describe_problems(scope == Scope::kSums));
  parser.group();
}

void declare_distribution(Parser& parser, problems::Request& request) {
  const auto chosen = [&]() -> Distribution& {
    return request.distribution ? *request.distribution : request.distribution.emplace();
  };
  parser.group("Generated input");
  parser.text("--distribution", "NAME",
              "Of floats: normal, log-normal, uniform (0 to 1) or constant (1) [normal]",
              [chosen](const std::string& name) {
                constexpr std::array<std::string_view, 4> kNames = {"normal", "log-normal",
                                                                    "uniform", "constant"};
                const auto* found =
                    std::ranges::find(kNames, name == "lognormal" ? "log-normal" : name);
                if (found == kNames.end())
                  throw InputError(fmt::format("unknown distribution '{}'; there are {}", name,
                                               fmt::join(kNames, ", ")));
                chosen().family = static_cast<Distribution::Family>(found - kNames.begin());
              });
  parser.real("--scale", "X", "A factor on each value [1]",
              [chosen](double scale) { chosen().scale = scale; });
  parser.group();
}

void declare_rounding(Parser& parser, diagnosis::RoundingRequest& request,
                      const std::string& purpose) {
  parser.group("Rounding");
  parser.text("--order", "ORDER", request.order,
              fmt::format("{}: {}", purpose, diagnosis::order_names()));
  parser.text("--accumulate", "DTYPE",
              "The precision of each step [with an order, the data's; else float32 or more]",
              [&](const std::string& name) { request.accumulate = parse_dtype(name); });
  parser.text("--divide", "WHERE",
              "Of a mean: after the sum, before it, or before by a rounded reciprocal [after]",
              [&](const std::string& name) { request.divide = diagnosis::parse_divide(name); });
  parser.group();
}

}  // namespace vrank::cli
