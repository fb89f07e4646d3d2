// For code that calls the CUDA runtime beside an engine.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

namespace vrank::packed::cuda {

/// Throws a BackendError that says what was being done.
void check(cudaError_t status, std::string_view doing);

}  // namespace vrank::packed::cuda
