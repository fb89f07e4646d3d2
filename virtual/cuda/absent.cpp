// Stands in for the CUDA engine in a build without CUDA.
#include <vrank/error.hpp>
#include <vrank/packed/engine.hpp>

namespace vrank::packed {
namespace {

constexpr const char* kReason = "vrank was built without CUDA";

}  // namespace

int cuda_device_count() { throw BackendError(kReason); }

GpuInfo describe_gpu() { throw BackendError(kReason); }

std::unique_ptr<Engine> make_cuda_engine(const CudaOptions& /*options*/) {
  throw BackendError(kReason);
}

}  // namespace vrank::packed
