#include <algorithm>

#include <vrank/error.hpp>
#include <vrank/launcher/launch.hpp>

#include "command.hpp"

namespace vrank::cli {
namespace {

class LaunchCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.positionals("PROGRAM", options_.command, "After --: the program and its arguments",
                       true);
    parser.number("-n,--ranks", ranks_, 1, 1024, "How many processes to start");
    parser.number("--gpus", gpus_, 0, 1024, "How many GPUs to spread them over [all visible]");
    parser.number("--master-port", port_, 1, 65535, "Where the ranks meet [a free port]");
    parser.flag("--mpi", mpi_, "Start through mpirun [if the program names libmpi or mpi4py]");
    parser.flag("--no-mpi", no_mpi_, "Never start through mpirun");
    parser.flag("--no-label", no_label_, "Leave the ranks' output as it is");
    parser.flag("--offline", options_.offline, "Run in a private network with only loopback");
    parser.seconds("--timeout", options_.timeout, "End the job after this long [never]");
    parser.seconds("--grace", grace_, "Time between asking a rank to end and killing it [5]");
    parser.footer(

        "Exit status: that of the first rank to fail.");
  }

  int execute(const Invocation& invocation) override {
    if (ranks_ == 0) throw InputError("say how many ranks to start, such as -n 4");
    if (mpi_ && no_mpi_) throw InputError("--mpi and --no-mpi exclude each other");
    // The parser would take an argument such as [1,2] apart.
    if (const auto mark = std::ranges::find(invocation.arguments, "--");
        invocation.arguments.end() - mark > 1) {
      options_.command.assign(mark + 1, invocation.arguments.end());
    }
    options_.ranks = static_cast<int>(ranks_);
    if (gpus_ >= 0) options_.gpus = static_cast<int>(gpus_);
    if (port_ > 0) options_.port = static_cast<int>(port_);
    if (mpi_ || no_mpi_) options_.mpi = mpi_;
    options_.label = !no_label_;
    options_.grace = grace_.value_or(options_.grace);
    return launcher::launch(options_);
  }

 private:
  launcher::Options options_;
  Index ranks_ = 0;
  Index gpus_ = -1;
  Index port_ = 0;
  bool mpi_ = false;
  bool no_mpi_ = false;
  bool no_label_ = false;
  std::optional<double> grace_;
};

}  // namespace

std::unique_ptr<Command> make_launch_command() { return std::make_unique<LaunchCommand>(); }

}  // namespace vrank::cli
