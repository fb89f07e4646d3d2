// Without CUDA there is no engine on a GPU, so nothing gets this far.
#include <vrank/error.hpp>

#include "gpu.hpp"

namespace vrank::latency::gpu {

void hold(void* /*stream*/, double /*microseconds*/) {
  throw BackendError("vrank was built without CUDA");
}

}  // namespace vrank::latency::gpu
