#include "parser.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

#include <vrank/error.hpp>
#include <vrank/text.hpp>

#include "command.hpp"
#include "print.hpp"

namespace vrank::cli {
namespace {

struct Entry {
  const char* name;
  const char* about;
  std::unique_ptr<Command> (*make)();
  const char* example;
};

constexpr Entry kCommands[] = {
    {"run", "Compute one result", make_run_command, "all-reduce --op max --ranks 512 --shape 1Mi"},
    {"verify", "Compare real collectives with virtual ones; with no problem, the four named ones",
     make_verify_command, "all-reduce --ranks 8 --dtype bfloat16"},
    {"check", "Rounding or bug? Judge the tensors that a job has dumped", make_check_command,
     "all-reduce rank*.npy --op mean --result mean.npy"},
    {"learn", "Find the order in which a library adds", make_learn_command,
     "all-reduce --ranks 6 --shape 64Ki -o order.json"},
    {"drift", "Compare the error of each way to sum or average, at any scale", make_drift_command,
     "all-reduce-mean --ranks 1024 --dtype bfloat16"},
    {"bench", "Time a problem on several backends, side by side", make_bench_command,
     "all-reduce --ranks 2 -b 8 -e 1M -f 8 --output run.json"},
    {"report", "Turn bench results, nccl-tests and OSU logs into a page or a table",
     make_report_command, "new.log --baseline old.log -o report.html"},
    {"predict", "Estimate latencies on a cluster that is not at hand", make_predict_command,
     "all-reduce --from 1node.log 2nodes.log --nodes 64 --gpus-per-node 8"},
    {"doctor", "Show what is installed, and what it gets wrong", make_doctor_command, "--ranks 2"},
    {"launch", "Run a multi-GPU program on the GPUs at hand", make_launch_command,
     "-n 4 -- python train.py"},
};

class Help final : public Command {
 public:
  explicit Help(std::string text) : text_(std::move(text)) {}
  void declare(Parser& /*parser*/) override {}
  int execute(const Invocation& /*invocation*/) override {
    print(text_);
    return kFine;
  }

 private:
  std::string text_;
};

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
    parts.emplace_back(trim(std::string_view(text).substr(at, end - at)));
    at = end + 1;
  }
  return parts;
}

std::string example_of(const Entry& entry) {
  return fmt::format("Example: vrank {} {}", entry.name, entry.example);
}

/// Last to first, as CLI11 takes them, and with the habits of other programs allowed for.
std::vector<std::string> words_to_parse(std::span<const std::string> arguments) {
  std::vector<std::string> words(arguments.begin(), arguments.end());
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  // What follows -- is another program's, and so may be what launch is given without it.
  const auto marked = std::ranges::find(words, "--");
  const bool foreign = !words.empty() && words[0] == "launch" && marked == words.end();
  const auto as_in_mpirun = [](const std::string& word) { return word == "-np" || word == "--np"; };
  if (!foreign) std::replace_if(words.begin(), marked, as_in_mpirun, "--ranks");
  return {words.rbegin(), words.rend()};
}

[[noreturn]] void refuse_usage(const CLI::App& app, const std::string& why) {
  const std::vector<std::string> rest = app.remaining(true);
  if (app.get_subcommands().empty()) {
    throw InputError(fmt::format(
        "{}\n\n{}", rest.empty() ? why : fmt::format("unknown command '{}'", rest[0]), app.help()));
  }
  const std::string name = app.get_subcommands().front()->get_name();
  const bool unexpected = app.remaining_size(true) > 0;
  throw InputError(
      fmt::format("{}; see vrank {} --help\n{}",
                  unexpected ? fmt::format("not expected: {}", fmt::join(rest, " ")) : why, name,
                  example_of(*std::ranges::find(kCommands, name, &Entry::name))));
}

}  // namespace

Index parse_count(std::string_view option, std::string_view text) {
  return parse_number<Index>(option, text);
}

void Parser::footer(const std::string& text) {
  const std::string before = command_.get_footer();
  command_.footer(before.empty() ? text : before + "\n\n" + text);
}

void Parser::positional(const std::string& name, const std::string& help, bool required,
                        const std::function<void(const std::string&)>& take) {
  command_.add_option_function<std::string>(name, take, help)->required(required);
}

void Parser::positionals(const std::string& name, std::vector<std::string>& values,
                         const std::string& help, bool required) {
  command_.add_option(name, values, help)->required(required);
}

void Parser::flag(const std::string& name, bool& value, const std::string& help) {
  command_.add_flag(name, value, help)->group(group_);
}

void Parser::text(const std::string& name, const std::string& type, const std::string& help,
                  const std::function<void(const std::string&)>& take) {
  command_.add_option_function<std::string>(name, take, help)->type_name(type)->group(group_);
}

void Parser::text(const std::string& name, const std::string& type,
                  std::optional<std::string>& value, const std::string& help) {
  text(name, type, help, [&value](const std::string& given) { value = given; });
}

void Parser::texts(const std::string& name, const std::string& type,
                   std::vector<std::string>& values, const std::string& help) {
  command_.add_option(name, values, help)->type_name(type)->group(group_);
}

void Parser::list(const std::string& name, const std::string& type, const std::string& help,
                  const std::function<void(const std::string&)>& take) {
  text(name, type, help, [take](const std::string& given) {
    for (const std::string& part : split(given, ",")) take(part);
  });
}

void Parser::number(const std::string& name, std::optional<Index>& value, const std::string& help) {
  text(name, "N", help,
       [name, &value](const std::string& given) { value = parse_number<Index>(name, given); });
}

void Parser::number(const std::string& name, std::optional<std::uint64_t>& value,
                    const std::string& help) {
  text(name, "N", help, [name, &value](const std::string& given) {
    value = parse_number<std::uint64_t>(name, given);
  });
}

void Parser::number(const std::string& name, Index& value, Index least, Index most,
                    const std::string& help) {
  text(name, "N", help, [=, &value](const std::string& given) {
    value = parse_number<Index>(name, given);
    if (value < least || value > most)
      throw InputError(fmt::format("{}: {} is not from {} to {}", name, given, least, most));
  });
}

void Parser::numbers(const std::string& name, const std::string& type,
                     std::optional<std::vector<Index>>& values, const std::string& help) {
  text(name, type, help, [name, &values](const std::string& given) {
    values.emplace();
    for (const std::string& part : split(given, ",x"))
      values->push_back(parse_number<Index>(name, part));
  });
}

void Parser::real(const std::string& name, const std::string& type, const std::string& help,
                  const std::function<void(double)>& take) {
  text(name, type, help, [name, take](const std::string& given) {
    const auto value = parse_real(given);
    if (!value) throw InputError(fmt::format("{}: '{}' is not a finite number", name, given));
    take(*value);
  });
}

void Parser::real(const std::string& name, const std::string& type, std::optional<double>& value,
                  const std::string& help) {
  real(name, type, help, [&value](double given) { value = given; });
}

void Parser::seconds(const std::string& name, std::optional<double>& value,
                     const std::string& help) {
  text(name, "TIME", help, [name, &value](std::string_view given) {
    const double unit = given.ends_with('h') ? 3600 : given.ends_with('m') ? 60 : 1;
    const bool has_unit = unit > 1 || given.ends_with('s');
    value = unit * parse_real(given.substr(0, given.size() - (has_unit ? 1 : 0))).value_or(0);
    if (*value <= 0 || *value > 1e9) {
      throw InputError(fmt::format("{}: '{}' is not a time such as 30, 30s or 10m", name, given));
    }
  });
}

std::unique_ptr<Command> parse(std::span<const std::string> arguments) {
  CLI::App app(
      "Runs collectives over virtual ranks and as real MPI and NCCL, and shows that they agree.",
      "vrank");
  app.set_version_flag("--version", "vrank " VRANK_VERSION);
  app.require_subcommand(0, 1);
  std::map<const CLI::App*, std::unique_ptr<Command>> commands;
  for (const Entry& entry : kCommands) {
    CLI::App* options = app.add_subcommand(entry.name, entry.about);
    Parser parser(*options);
    (commands[options] = entry.make())->declare(parser);
    parser.footer(example_of(entry));
  }
  // Only now, or each command would inherit it.
  app.footer(
      "Exit status: 0 fine, 1 results disagree, 2 bad usage or input, 3 a backend is missing or "
      "failed, 4 undecided.");

  try {
    std::vector<std::string> reversed = words_to_parse(arguments);
    app.parse(reversed);
  } catch (const CLI::Success& shown) {
    std::ostringstream help;
    app.exit(shown, help);
    return std::make_unique<Help>(help.str());
  } catch (const CLI::ParseError& error) {
    refuse_usage(app, error.what());
  } catch (const InputError&) {
    // The value of an unknown option is taken for another argument, and is not what went wrong.
    if (app.remaining_size(true) == 0) throw;
    refuse_usage(app, "");
  }
  if (app.get_subcommands().empty()) throw InputError("a command is needed\n\n" + app.help());
  return std::move(commands[app.get_subcommands().front()]);
}

}  // namespace vrank::cli
