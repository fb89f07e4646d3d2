#include <vrank/launcher/launch.hpp>

#include <fmt/format.h>
#include <sys/mman.h>

#include <vrank/packed/engine.hpp>
#include <vrank/text.hpp>

#include "environment.hpp"
#include "network.hpp"
#include "program.hpp"
#include "supervisor.hpp"

namespace vrank::launcher {
namespace {

int visible_gpus() {
  try {
    return packed::cuda_device_count();
  } catch (const BackendError&) {
    return 0;
  }
}

void require_mpirun() {
  if (real::find_program(real::mpirun())) return;
  throw BackendError(
      "an MPI program needs mpirun: set VRANK_MPIRUN to its path, or say --no-mpi if this is none");
}

std::string describe(const Layout& layout) {
  return fmt::format("{} {}{}", counted(layout.ranks, "rank"),
                     layout.gpus == 0 ? "with no GPU"
                     : layout.shares_gpus()
                         ? "sharing " + counted(layout.gpus, "GPU") + " (timings mean little)"
                         : "on " + counted(layout.ranks, "GPU"),
                     layout.mpi ? ", through " + real::mpirun() : "");
}

real::Process plan_rank(const Options& options, const Layout& layout, int rank, Relay& relay) {
  real::Process process = {rank_environment(layout, rank), rank == 0};
  if (!options.label) return process;
  const std::string label = fmt::format("[{:>{}}] ", rank, std::to_string(layout.ranks - 1).size());
  process.out = relay.add(label, STDOUT_FILENO);
  process.err = relay.add(label, STDERR_FILENO);
  return process;
}

/// A script in memory that gives each of mpirun's processes its own variables and pipes. Each MPI
/// has other options for that, and its own idea of which arguments are meant for itself.
real::Handle write_mpi_script(std::span<const std::string> command,
                              std::span<const real::Process> ranks) {
  std::string text = "case ${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$PMIX_RANK}} in\n";
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const real::Process& process = ranks[rank];
    text += fmt::format("{}) export", rank);
    for (const auto& [name, value] : process.environment)
      text += fmt::format(" {}={}", name, shell_word(value));
    if (!process.reads_input) text += "; exec </dev/null";
    // Open MPI takes a rank's input away once the output that it gave is closed.
    if (process.out)
      text += fmt::format("; exec 9>&1 >{} 2>{}", real::path_of(process.out),
                          real::path_of(process.err));
    text += ";;\n";
  }
  text += "*) echo 'vrank: this mpirun gives a process no rank' >&2; exit 3;;\nesac\nexec";
  for (const std::string& word : command) text += ' ' + shell_word(word);

  constexpr const char* kAction = "write the script for mpirun";
  real::Handle script = real::opened(memfd_create("vrank-launch", MFD_CLOEXEC), kAction);
  real::checked(write(script.get(), text.data(), text.size()), kAction);
  return script;
}

}  // namespace

int launch(const Options& options) {
  require_program(options.command.front());
  const bool mpi = options.mpi ? *options.mpi : names_mpi(options.command);
  if (mpi) require_mpirun();
  if (options.offline) go_offline();
  const sigset_t signals = continue_in_child();

  const Layout layout = {options.ranks, options.gpus ? *options.gpus : visible_gpus(),
                         options.port ? *options.port : free_port(), mpi};
  set_job_environment(layout);
  fmt::print(stderr, "vrank: {}\n", describe(layout));
  Relay relay;
  Supervisor supervisor(options, signals, relay);
  if (!mpi) {
    for (int rank = 0; rank < layout.ranks; ++rank) {
      supervisor.watch(real::spawn(options.command, plan_rank(options, layout, rank, relay)),
                       fmt::format("rank {}", rank));
    }
    return supervisor.wait();
  }
  std::vector<real::Process> ranks(layout.ranks);
  for (int rank = 0; rank < layout.ranks; ++rank)
    ranks[rank] = plan_rank(options, layout, rank, relay);
  const real::Handle script = write_mpi_script(options.command, ranks);
  supervisor.watch_mpirun(real::spawn(
      {real::mpirun(), "-n", std::to_string(layout.ranks), "/bin/sh", real::path_of(script)},
      {.reads_input = true}));
  return supervisor.wait();
}

}  // namespace vrank::launcher
