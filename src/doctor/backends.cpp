#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <vrank/doctor/doctor.hpp>

namespace vrank::doctor {
namespace {

std::string describe_cpu() {
  constexpr std::array<const char*, kInstructionSets> kNames = {"baseline", "AVX2", "AVX-512"};
  return fmt::format("{} kernels", kNames[static_cast<int>(best_instruction_set())]);
}

std::string describe_cuda() {
  const packed::GpuInfo gpu = packed::describe_gpu();
  return fmt::format("CUDA {} on a driver for {}; {} x {}", gpu.runtime, gpu.driver,
                     packed::cuda_device_count(), gpu.name);
}

std::string advise(const problems::BackendKind& kind, const std::string& reason) {
  for (const problems::BackendKind& other : problems::backend_kinds()) {
    if (&other == &kind) break;
    if (other.absence() == reason) return fmt::format("It needs the {} backend.", other.name);
  }
  return reason.find("built without") != std::string::npos ? kind.advice.to_build
                                                           : kind.advice.to_load;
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
          .advice = kind.advice.to_start};
}

}  // namespace vrank::doctor
