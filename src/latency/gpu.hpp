// What timing needs of the current GPU, beyond an engine.
#pragma once

#include <string>

namespace vrank::latency::gpu {

struct Description {
  std::string name;
  int runtime = 0;  ///< CUDA versions, as 1000 * major + 10 * minor
  int driver = 0;
};
Description describe();

/// Keeps a stream waiting, so that the next steps are all queued before the first one runs.
void hold(void* stream, double microseconds);

}  // namespace vrank::latency::gpu
