#include <vrank/real/launch.hpp>

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include <vrank/error.hpp>
#include <vrank/real/local_settings.hpp>

#include "board.hpp"
#include "mpi/plugin.hpp"

namespace vrank::real {
namespace {

constexpr const char* kStatusVariable = "VRANK_STATUS_FILE";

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

void pass_on_interrupt(int number) {
  if (board().interrupt_scopes > 0 && !board().interrupted.exchange(true)) return;
  (void)std::signal(number, SIG_DFL);
  (void)std::raise(number);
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
  if (!launched() && access(mpirun().c_str(), X_OK) != 0) {
    throw BackendError(
        fmt::format("there is no {}; set VRANK_MPIRUN to the path of mpirun", mpirun()));
  }
}

std::shared_ptr<HostCommunicator> join_world() {
  std::shared_ptr<HostCommunicator> world;
  load_plugin()(&world);
  if (const auto place = launched(); place && place->processes != world->processes()) {
    throw BackendError(
        fmt::format("the launcher started {} processes, but MPI counts {}; use the launcher of {}",
                    place->processes, world->processes(), world->version()));
  }
  return world;
}

int relaunch(int processes, std::span<const std::string> arguments) {
  require_mpi();
  // A file in memory: nothing is left behind, however the job ends.
  const int status_file = memfd_create("vrank-status", MFD_CLOEXEC);
  const std::string status_path = fmt::format("/proc/{}/fd/{}", getpid(), status_file);
  setenv(kStatusVariable, status_path.c_str(), 1);
  set_defaults(local_mpi_settings());

  std::vector<std::string> command = {mpirun(), "-n", std::to_string(processes), program()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  publish_board();
  (void)std::signal(SIGINT, pass_on_interrupt);
  const pid_t child = fork();
  if (child == 0) {
    setsid();  // mpirun would answer Ctrl-C by killing the job
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);  // mpirun would swallow the caller's input
    execv(words[0], words.data());
    _exit(127);
  }
  int ending = 0;
  if (child < 0 || waitpid(child, &ending, 0) < 0)
    throw BackendError("mpirun could not be started");
  int status = 0;
  const bool reported = static_cast<bool>(std::ifstream(status_path) >> status);
  close(status_file);
  if (reported && (status != 0 || ending == 0)) return status;
  throw BackendError(
      WIFSIGNALED(ending)
          ? fmt::format("mpirun was ended by signal {}", WTERMSIG(ending))
          : fmt::format("the job failed: mpirun exited with status {}", WEXITSTATUS(ending)));
}

int report_status(int status) {
  const char* path = std::getenv(kStatusVariable);
  if (path == nullptr) return status;
  // Appended: the first to report decides.
  std::ofstream file(path, std::ios::app);
  return file << status << '\n' << std::flush ? 0 : status;
}

}  // namespace vrank::real
