// Without CUDA there is no engine on a GPU, so nothing gets this far.
#include <vrank/error.hpp>

#include "gpu.hpp"

namespace vrank::latency::gpu {

Description describe() { throw BackendError("vrank was built without CUDA"); }

void hold(void* /*stream*/, double /*microseconds*/) { describe(); }

}  // namespace vrank::latency::gpu
