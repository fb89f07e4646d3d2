#include <fmt/format.h>

#include <algorithm>
#include <array>

#ifdef VRANK_CUDA
#include <cuda_runtime.h>
#endif

#include <vrank/doctor/doctor.hpp>

namespace vrank::doctor {
namespace {

std::string describe_cpu() {
  constexpr std::array<const char*, packed::kInstructionSets> kNames = {"baseline", "AVX2",
                                                                        "AVX-512"};
  return fmt::format("{} kernels", kNames[static_cast<int>(packed::best_instruction_set())]);
}

std::string describe_cuda() {
#ifdef VRANK_CUDA
  int driver = 0;
  cudaDeviceProp first = {};
  cudaDriverGetVersion(&driver);
  cudaGetDeviceProperties(&first, 0);
  return fmt::format("CUDA {}.{} on a driver for {}.{}; {} x {}", CUDART_VERSION / 1000,
                     CUDART_VERSION % 1000 / 10, driver / 1000, driver % 1000 / 10,
                     packed::cuda_device_count(), static_cast<const char*>(first.name));
#else
  return {};
#endif
}

struct Advice {
  std::string_view backend;
  const char* to_build;
  const char* to_load;
  const char* to_start;
};

constexpr Advice kAdvice[] = {
    {"cuda", "Install the CUDA Toolkit, 12 or later, and build vrank again.",
     "Check that nvidia-smi shows a GPU and a recent driver, and that CUDA_VISIBLE_DEVICES does "
     "not hide it. A container needs --gpus all.",
     ""},
    {"mpi",
     "Install an MPI (on Debian and Ubuntu: libopenmpi-dev and openmpi-bin), and build vrank "
     "again.",
     "Install the MPI that vrank was built with, or load its module.",
     "See whether `mpirun -n 2 hostname` works. VRANK_MPIRUN names another launcher."},
    {"nccl", "Install NCCL with its header (libnccl-dev, or set NCCL_ROOT), and build vrank again.",
     "Install NCCL, or add the folder of libnccl.so.2 to LD_LIBRARY_PATH.",
     "Run this again with NCCL_DEBUG=INFO, or with fewer --ranks if the GPU is short of memory."},
};

const Advice& advice_on(std::string_view backend) {
  return *std::ranges::find(kAdvice, backend, &Advice::backend);
}

std::string advise(const problems::BackendKind& kind, const std::string& reason) {
  if (kind.name == "nccl") {
    for (const char* needed : {"cuda", "mpi"}) {
      if (problems::find_backend(needed).absence() == reason)
        return fmt::format("It needs the {} backend.", needed);
    }
  }
  const Advice& advice = advice_on(kind.name);
  return reason.find("built without") != std::string::npos ? advice.to_build : advice.to_load;
}

}  // namespace

Examination look_for(const problems::BackendKind& kind) {
  if (const auto reason = kind.absence())
    return {.backend = kind.name, .reason = *reason, .advice = advise(kind, *reason)};
  return {.backend = kind.name,
          .available = true,
          .version = kind.is_real() ? ""
                     : kind.on_gpu  ? describe_cuda()
                                    : describe_cpu()};
}

Examination broken(const problems::BackendKind& kind, std::string reason) {
  return {.backend = kind.name,
          .broken = true,
          .reason = std::move(reason),
          .advice = advice_on(kind.name).to_start};
}

}  // namespace vrank::doctor
