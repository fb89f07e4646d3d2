// What timing needs of the current GPU, beyond an engine.
#pragma once

namespace vrank::latency::gpu {

/// Keeps a stream waiting, so that the next steps are all queued before the first one runs.
void hold(void* stream, double microseconds);

}  // namespace vrank::latency::gpu
