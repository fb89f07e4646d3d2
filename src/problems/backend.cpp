#include <vrank/problems/backend.hpp>

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <thread>

#include <vrank/problems/agreement.hpp>
#include <vrank/real/launch.hpp>
#include <vrank/real/nccl.hpp>

namespace vrank::problems {
namespace {

constexpr BackendKind kBackends[] = {
    {.name = "cpu", .require = [] {}},
    {.name = "cuda",
     .on_gpu = true,
     .require = [] { packed::cuda_device_count(); },
     .advice = {"Install the CUDA Toolkit, 12 or later, and build vrank again.",
                "Check that nvidia-smi shows a GPU and a recent driver, and that "
                "CUDA_VISIBLE_DEVICES does not hide it. A container needs --gpus all."}},
    {.name = "mpi",
     .require = real::require_mpi,
     .connect = [](real::HostCommunicator& /*processes*/,
                   packed::Engine& /*engine*/) { return std::unique_ptr<real::Communicator>(); },
     .advice = {"Install an MPI (on Debian and Ubuntu: libopenmpi-dev and openmpi-bin), and build "
                "vrank again.",
                "Install the MPI that vrank was built with, or load its module.",
                "See whether `mpirun -n 2 hostname` works. VRANK_MPIRUN names another launcher."}},
    {.name = "nccl",
     .on_gpu = true,
     .require =
         [] {
           real::require_nccl();
           real::require_mpi();
         },
     .connect = real::make_nccl,
     .advice =
         {"Install NCCL with its header (libnccl-dev, or set NCCL_ROOT), and build vrank again.",
          "Install NCCL, or add the folder of libnccl.so.2 to LD_LIBRARY_PATH.",
          "Run this again with NCCL_DEBUG=INFO, or with fewer --ranks if the GPU is short of "
          "memory."}},
};

int share_of_cores(const real::HostCommunicator* world) {
  if (world == nullptr) return omp_get_max_threads();
  const int share =
      static_cast<int>(std::thread::hardware_concurrency()) / world->local_processes();
  return std::clamp(share, 1, omp_get_max_threads());
}

std::unique_ptr<packed::Engine> make_engine(bool on_gpu, int threads,
                                            const real::HostCommunicator* world) {
  if (!on_gpu) return packed::make_cpu_engine({.threads = threads});
  const int neighbour = world != nullptr ? world->local_process() : 0;
  return packed::make_cuda_engine({.device = neighbour % packed::cuda_device_count()});
}

}  // namespace

std::optional<std::string> BackendKind::absence() const {
  try {
    require();
    return std::nullopt;
  } catch (const BackendError& error) {
    return error.what();
  }
}

std::span<const BackendKind> backend_kinds() { return kBackends; }

const BackendKind& find_backend(std::string_view name) {
  std::string names;
  for (const BackendKind& kind : kBackends) {
    if (kind.name == name) return kind;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", kind.name);
  }
  throw InputError(fmt::format("unknown backend '{}'; the backends are {}", name, names));
}

Group::Group(const BackendKind& kind, packed::Engine& engine,
             std::shared_ptr<real::HostCommunicator> processes)
    : processes_(std::move(processes)),
      library_(kind.connect(*processes_, engine)),
      team_(engine, library_ ? *library_ : *processes_) {}

Backend::Backend(const BackendKind& kind, std::shared_ptr<real::HostCommunicator> world)
    : kind_(kind), threads_(share_of_cores(world.get())) {
  together(world.get(), [&] { engine_ = make_engine(kind.on_gpu, threads_, world.get()); });
  if (!kind.is_real()) return;
  if (kind.on_gpu) {
    const std::vector<std::string> gpus = world->share(engine_->device_id());
    together(world.get(), [&] { shares_gpu_ = real::prepare_gpus(*world, gpus); });
  }
  all_ = std::make_shared<Group>(kind, *engine_, std::move(world));
}

std::shared_ptr<Group> Backend::split(int colour) const {
  return std::make_shared<Group>(kind_, *engine_, all_->processes().split(colour));
}

}  // namespace vrank::problems
