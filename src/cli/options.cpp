#include "options.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <functional>
#include <sstream>

namespace vrank::cli {
namespace {

/// A whole number, with an optional Ki, Mi or Gi.
template <class T>
T parse_number(std::string_view option, std::string_view text) {
  T value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  const std::string_view suffix(rest, text.end());
  const int shift = suffix == "Ki" ? 10 : suffix == "Mi" ? 20 : suffix == "Gi" ? 30 : 0;
  if (error == std::errc::invalid_argument || (shift == 0 && !suffix.empty())) {
    throw InputError(
        fmt::format("{}: '{}' is not a whole number such as 100 or 16Mi", option, text));
  }
  if (error != std::errc() || __builtin_mul_overflow(value, T{1} << shift, &value)) {
    throw InputError(fmt::format("{}: {} is too large", option, text));
  }
  return value;
}

std::vector<std::string> split(const std::string& text, std::string_view separators) {
  std::vector<std::string> parts;
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, at), text.size());
    parts.push_back(CLI::detail::trim_copy(text.substr(at, end - at)));
    at = end + 1;
  }
  return parts;
}

std::vector<Index> parse_numbers(std::string_view option, const std::string& text) {
  std::vector<Index> numbers;
  for (const std::string& part : split(text, ",x"))
    numbers.push_back(parse_number<Index>(option, part));
  return numbers;
}

/// Declares the options of one command.
class Declarer {
 public:
  Declarer(CLI::App& command, Options& options) : command_(command), options_(options) {}

  void problem(bool required) {
    problems::Request& request = options_.request;
    command_.add_option("problem", request.problem, "One of the problems below")
        ->required(required);
    command_.add_option("files", request.files,
                        "One packed tensor (R, ...), or one file a rank: .npy, .npz or "
                        ".safetensors. FILE:NAME picks a tensor");

    group_ = "Generated input";
    number("--ranks", request.ranks, "How many ranks [4, or the launcher's count]");
    numbers("--shape", "AxB", request.shape,
            "Of one rank, such as 16x48 or 16Mi; for importance-sampling, NxD in all");
    text("--dtype", "DTYPE", "Such as float32, bfloat16 or int64. Never converts a file",
         [&](const std::string& name) { request.dtype = parse_dtype(name); });
    number("--seed", request.seed, "[0]");

    group_ = "Collectives";
    text("--op", "OP", "sum, prod, min, max, mean, and, or, xor, logsumexp or argmax [sum]",
         [&](const std::string& op) { request.op = op; });
    number("--root", request.root, "Within a group [0]");
    numbers("--counts", "N,N,...", request.counts,
            "The size of each rank's block; in a gather, how much of its row each gives");
    numbers("--mesh", "AxB", request.mesh, "Lay the ranks out on a grid ...");
    number("--axis", request.axis, "... and run the collective in each group along this axis");

    group_ = "reduce-scatter-masked-sum";
    text("--mask", "FILE", "Bools, or 0 and 1, in the shape of the input",
         [&](const std::string& path) { request.mask = path; });
    numbers("--lengths", "N,N,...", request.lengths,
            "The valid prefix of each rank's flattened row");

    group_ = "importance-sampling";
    text("--model", "FILE", "Holds mix_weights, mix_mus, mix_stds, q_mu and q_std",
         [&](const std::string& path) { request.model = path; });
    number("--components", request.components, "K of a generated model [3]");

    std::string footer = "Problems:";
    for (const auto& entry : problems::problem_names())
      footer += fmt::format("\n  {:<28}{}", entry.name, entry.about);
    command_.footer(footer);
    group_ = "Options";
  }

  void place(const std::string& backend_help, const std::string& route_help) {
    text("--backend", "NAME", backend_help, [&](const std::string& names) {
      options_.backends = names == "auto" ? std::vector<std::string>() : split(names, ",");
    });
    text("--route", "NAME", route_help, [&](const std::string& names) {
      for (const std::string& name : split(names, ",")) {
        if (name != "library" && name != "ordered") {
          throw InputError(
              fmt::format("unknown route '{}'; the routes are library and ordered", name));
        }
        options_.routes.push_back(name == "library" ? real::Route::kLibrary
                                                    : real::Route::kOrdered);
      }
    });
    number("--processes", options_.processes,
           "On a real backend: fewer processes than ranks, each with a block of them");
    command_.add_flag("--json", options_.json, "Print one JSON document");
  }

  void text(const std::string& name, const std::string& type, const std::string& help,
            const std::function<void(const std::string&)>& take) {
    command_.add_option_function<std::string>(name, take, help)->type_name(type)->group(group_);
  }

 private:
  template <class T>
  void number(const std::string& name, std::optional<T>& value, const std::string& help) {
    text(name, "N", help,
         [name, &value](const std::string& given) { value = parse_number<T>(name, given); });
  }

  void numbers(const std::string& name, const std::string& type,
               std::optional<std::vector<Index>>& values, const std::string& help) {
    text(name, type, help,
         [name, &values](const std::string& given) { values = parse_numbers(name, given); });
  }

  CLI::App& command_;
  Options& options_;
  std::string group_ = "Options";
};

}  // namespace

Options parse(std::span<const std::string> arguments) {
  Options options;
  options.arguments.assign(arguments.begin(), arguments.end());
  CLI::App app(
      "Runs collectives over virtual ranks and as real MPI and NCCL, and shows that they agree.",
      "vrank");
  app.set_version_flag("--version", "vrank " VRANK_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 fine, 1 results disagree, 2 bad usage or input, 3 a backend is missing or "
      "failed, 4 undecided.");
  const auto add = [&](Command command, const std::string& name,
                       const std::string& help) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&options, command] {
      options.command = command;
    });
  };

  Declarer run(add(Command::kRun, "run", "Compute one result"), options);
  run.problem(true);
  run.place("cpu, cuda, mpi, nccl or auto [auto]",
            "On a real backend: library or ordered [ordered]");
  run.text("-o,--output", "FILE", "Write the result: .npy, .npz or .safetensors",
           [&](const std::string& path) { options.output = path; });

  Declarer verify(
      add(Command::kVerify, "verify",
          "Compare real collectives with virtual ones; with no problem, the four named ones"),
      options);
  verify.problem(false);
  verify.place("mpi, nccl or mpi,nccl [all that are there]", "library or ordered [both]");

  CLI::App& bench_command =
      add(Command::kBench, "bench", "Time a problem on several backends, side by side");
  Declarer bench(bench_command, options);
  bench.problem(true);
  bench.place("A list of cpu, cuda, mpi and nccl [all that are there]",
              "library or ordered [both]");
  constexpr int kMostIterations = 10'000'000;
  bench_command.add_option("-n,--iters", options.bench.iterations, "Timed iterations [20]")
      ->check(CLI::Range(1, kMostIterations));
  bench_command
      .add_option("-w,--warmup_iters", options.bench.warmup, "Iterations before those [5]")
      ->check(CLI::Range(0, kMostIterations));
  bench_command.add_option("-c,--check", options.bench.check,
                           "Check the result afterwards: 0 or 1 [1]");

  try {
    std::vector<std::string> reversed(arguments.rbegin(), arguments.rend());
    app.parse(reversed);
    if (options.command == Command::kHelp) throw InputError("a command is needed\n\n" + app.help());
  } catch (const CLI::Success& shown) {
    std::ostringstream help;
    app.exit(shown, help);
    return {.help = help.str()};
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{} (see --help)", error.what()));
  }
  return options;
}

}  // namespace vrank::cli
