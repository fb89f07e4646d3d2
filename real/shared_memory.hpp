// Shared memory is a file, and one that outgrows its file system ends the process with SIGBUS.
#pragma once

#include <string_view>

#include <vrank/portable.hpp>

namespace vrank::real {

inline constexpr const char* kSharedMemoryFolder = "/dev/shm";
inline constexpr const char* kWindowFolderVariable = "OMPI_MCA_osc_sm_backing_directory";

/// Throws a BackendError, with both amounts, unless there is room for `bytes`.
void require_shared_memory(Index bytes, std::string_view purpose);

}  // namespace vrank::real
