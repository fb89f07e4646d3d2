// What the commands share: the problems, the backends, and the processes that those need.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <vrank/problems/problem.hpp>

#include "command.hpp"

namespace vrank::cli {

/// Which backends a command takes, and which it picks if none is named.
enum class Purpose : std::uint8_t {
  kOneResult,  ///< one backend and one route; picks a virtual backend
  kTest,       ///< real backends only; picks all that are there
  kCompare,    ///< any backends; picks all that are there
};

struct JobOptions {
  Purpose purpose = Purpose::kOneResult;
  problems::Request request;
  std::vector<std::string> backends;  ///< those asked for by name
  std::vector<real::Route> routes;
  std::optional<Index> processes;
  bool json = false;
};

struct Missing {
  std::string_view name;
  std::string reason;
};

struct Job {
  /// Checks all that can be checked before data moves; with a world, together with the others.
  Job(const JobOptions& options, World world);

  /// Whether a real backend needs processes that are not there yet.
  [[nodiscard]] bool needs_launch() const { return !world && processes > 0; }
  [[nodiscard]] bool speaks() const { return !world || world->process() == 0; }

  const JobOptions& options;
  World world;
  std::vector<std::unique_ptr<problems::Problem>> problems;
  std::vector<Missing> left_out;  ///< named problems that cannot take the options
  std::vector<const problems::BackendKind*> backends;
  std::vector<Missing> missing;  ///< backends that were not asked for by name, and are not there
  std::vector<real::Route> routes;
  int processes = 0;  ///< of the real backends; 0 if there are none

 private:
  void make_problems();
  void choose_backends();
  void count_processes();
  [[nodiscard]] std::optional<std::string> too_many_to_start() const;
};

/// --timeout, for any command that may use a real backend. Without it, the default holds.
void declare_timeout(Parser& parser);

/// Hands the parsed --timeout to the watchdog.
void apply_timeout();

/// A command that runs problems, and starts the processes that they need.
class JobCommand : public Command {
 public:
  [[nodiscard]] bool may_be_real() const final;
  int execute(const Invocation& invocation) final;

  /// As the user gave them.
  [[nodiscard]] std::string named_backends() const;

 protected:
  explicit JobCommand(Purpose purpose) { options.purpose = purpose; }

  /// --backend, --route, --processes, --timeout and --json.
  void declare_placement(Parser& parser, const std::string& backend_help,
                         const std::string& route_help);

  /// Checks the command's own options before any process is started, and returns those on which
  /// all processes must agree. Makes no collective call.
  [[nodiscard]] virtual problems::Terms review(const Job& job) const = 0;

  virtual Status run(const Job& job) = 0;

  JobOptions options;
};

}  // namespace vrank::cli
