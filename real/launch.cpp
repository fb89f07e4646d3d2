#include <vrank/real/launch.hpp>

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include <vrank/error.hpp>
#include <vrank/real/local_settings.hpp>

#include "mpi/plugin.hpp"
#include "shared_memory.hpp"
#include "watch/supervisor.hpp"
#include "watch/watchdog.hpp"

namespace vrank::real {
namespace {

std::filesystem::path program() { return std::filesystem::read_symlink("/proc/self/exe"); }

JoinWorld* load_plugin() {
  if (std::string_view(VRANK_MPIEXEC).empty()) throw BackendError("vrank was built without MPI");
  // Global, because Open MPI's own plug-ins look for its symbols there.
  void* plugin =
      dlopen(program().replace_filename("libvrank-mpi.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = plugin != nullptr ? dlsym(plugin, "vrank_join_world") : nullptr;
  if (entry == nullptr) throw BackendError(fmt::format("MPI cannot be loaded: {}", dlerror()));
  return reinterpret_cast<JoinWorld*>(entry);
}

bool is_loaded(const char* symbol) { return dlsym(RTLD_DEFAULT, symbol) != nullptr; }

/// The watchdog is there before MPI starts, and until it has ended.
struct WatchedWorld {
  explicit WatchedWorld(int process) : watchdog(process) {}
  WatchedWorld(const WatchedWorld&) = delete;
  WatchedWorld& operator=(const WatchedWorld&) = delete;
  ~WatchedWorld() { watchdog.forget_world(); }

  Watchdog watchdog;
  std::shared_ptr<HostCommunicator> world;
};

void report_to(const Board& board, const Launched& place) {
  if (place.processes != board.processes || place.process < 0 || place.process >= place.processes) {
    throw BackendError(fmt::format("{} was asked for {} processes, but started {}", mpirun(),
                                   board.processes, place.processes));
  }
  const Handle output(open(board.output.data(), O_WRONLY | O_CLOEXEC));
  if (dup2(output.get(), STDOUT_FILENO) < 0) throw BackendError("the job has lost its output");
}

}  // namespace

std::optional<Launched> launched() {
  constexpr std::array<std::array<const char*, 2>, 3> kVariables = {{
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"PMI_RANK", "PMI_SIZE"},
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
  }};
  // A shell from `srun --pty` is a place to start jobs from, not a job.
  const bool in_shell = std::getenv("SLURM_PTY_PORT") != nullptr;
  for (const auto& [process_name, size_name] : std::span(kVariables).first(in_shell ? 2 : 3)) {
    const char* process = std::getenv(process_name);
    const char* size = std::getenv(size_name);
    if (process != nullptr && size != nullptr) {
      const auto number = [](const char* text) {
        return static_cast<int>(std::strtol(text, nullptr, 10));
      };
      return Launched{number(process), number(size)};
    }
  }
  return std::nullopt;
}

void require_mpi() {
  load_plugin();
  if (!launched() && !find_program(mpirun())) {
    throw BackendError(
        fmt::format("there is no {}; set VRANK_MPIRUN to the path of mpirun", mpirun()));
  }
}

std::shared_ptr<HostCommunicator> join_world() {
  JoinWorld* const join = load_plugin();
  const Launched place = launched().value_or(Launched{});
  if (const Board* board = inherited_board()) report_to(*board, place);
  const auto watched = std::make_shared<WatchedWorld>(place.process);
  join(activity(), &watched->world);
  HostCommunicator& world = *watched->world;
  if (launched() && place.processes != world.processes()) {
    throw BackendError(
        fmt::format("the launcher started {} processes, but MPI counts {}; use the launcher of {}",
                    place.processes, world.processes(), world.version()));
  }
  watched->watchdog.join(world);
  return {watched, &world};
}

int relaunch(int processes, std::span<const std::string> arguments) {
  // Each of its processes would start the launcher again, without end.
  if (inherited_board() != nullptr) {
    abort_job(Failure().status,
              fmt::format("{} does not tell its processes their ranks; set VRANK_MPIRUN to the "
                          "path of mpirun",
                          mpirun()));
  }
  require_mpi();
  // Measured. UCX fills a queue in each process. Open MPI asks for room for one of 4 MiB, and then
  // fills a little of each.
  const bool is_open_mpi = is_loaded("ompi_mpi_comm_world");
  const Index shared_kib = !is_open_mpi && is_loaded("ucp_init_version")
                               ? processes * Index{4224}
                               : 5120 + processes * Index{128};
  require_shared_memory(shared_kib << 10, fmt::format("{} MPI processes", processes));
  std::vector<std::string> command = {mpirun(), "-n", std::to_string(processes), program()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return supervise(std::move(command), processes, is_open_mpi);
}

int report_status(int status) {
  Board* board = inherited_board();
  if (board == nullptr) return status;
  if (!board->reported.exchange(true)) board->status = status;
  return 0;
}

}  // namespace vrank::real
