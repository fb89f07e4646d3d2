#include "shared_memory.hpp"

#include <fmt/format.h>
#include <sys/statvfs.h>

#include <cstdlib>

#include <vrank/error.hpp>

namespace vrank::real {

void require_shared_memory(Index bytes, std::string_view purpose) {
  const char* chosen = std::getenv(kWindowFolderVariable);
  const char* folder = chosen != nullptr ? chosen : kSharedMemoryFolder;
  struct statvfs space{};
  // Without the folder, MPI uses another. No blocks at all stands for no limit.
  if (statvfs(folder, &space) != 0 || space.f_blocks == 0) return;
  const auto available = static_cast<Index>(space.f_bavail * space.f_frsize);
  if (available >= bytes) return;
  constexpr double kMiB = 1 << 20;
  throw BackendError(fmt::format(
      "out of shared memory: {:.1f} MiB are needed for {}, but {} has {:.1f} MiB free; enlarge it, "
      "as with Docker's --shm-size",
      static_cast<double>(bytes) / kMiB, purpose, folder, static_cast<double>(available) / kMiB));
}

}  // namespace vrank::real
