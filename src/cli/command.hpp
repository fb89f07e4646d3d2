// What every command has in common.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <vrank/oracle/finding.hpp>
#include <vrank/real/communicator.hpp>

#include "parser.hpp"

namespace vrank::cli {

enum Status : std::uint8_t { kFine, kDisagree, kBadInput, kBackendFailed, kUndecided };

constexpr Status status_of(oracle::Verdict verdict) {
  if (verdict == oracle::Verdict::kUndecided) return kUndecided;
  return verdict > oracle::Verdict::kUndecided ? kDisagree : kFine;
}

using World = std::shared_ptr<real::HostCommunicator>;

struct Invocation {
  std::span<const std::string> arguments;
  World world;  ///< null unless a launcher started this process for a real backend
};

class Command {
 public:
  virtual ~Command() = default;

  virtual void declare(Parser& parser) = 0;

  /// Whether, with the options given, it may use a real backend. If not, only the first of a
  /// launcher's processes executes it.
  [[nodiscard]] virtual bool may_be_real() const { return false; }

  /// Returns the exit status.
  virtual int execute(const Invocation& invocation) = 0;
};

/// The command that the arguments name, with its options set. Throws an InputError for bad usage.
std::unique_ptr<Command> parse(std::span<const std::string> arguments);

std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_verify_command();
std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_learn_command();
std::unique_ptr<Command> make_drift_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_report_command();
std::unique_ptr<Command> make_predict_command();
std::unique_ptr<Command> make_doctor_command();
std::unique_ptr<Command> make_launch_command();

}  // namespace vrank::cli
