// Host memory that is really there: running out is an error, not a killed process.
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

#include <vrank/error.hpp>

#include "steps.hpp"

namespace vrank::packed::cpu {
namespace {

constexpr Index kMiB = Index{1} << 20;

/// The number at the start of the file, or after `key` at the start of a line.
std::optional<Index> number_in(const std::filesystem::path& path, std::string_view key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) std::getline(file, word);
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// What a container or a batch system still allows, counting the file cache as free.
Index room_in_cgroups() {
  Index room = std::numeric_limits<Index>::max();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool v2 = line.starts_with("0::/");
    if (!v2 && line.find(":memory:/") == std::string::npos) continue;
    const std::filesystem::path root = v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    const std::string prefix = v2 ? "" : "total_";
    for (std::filesystem::path group = line.substr(line.find('/') + 1);;
         group = group.parent_path()) {
      const auto read = [&](const char* name, const std::string& key = "") {
        return number_in(root / group / name, key);
      };
      if (const auto limit = read(v2 ? "memory.max" : "memory.limit_in_bytes")) {
        const Index used = read(v2 ? "memory.current" : "memory.usage_in_bytes").value_or(0) -
                           read("memory.stat", prefix + "active_file").value_or(0) -
                           read("memory.stat", prefix + "inactive_file").value_or(0);
        room = std::min(room, *limit - std::clamp<Index>(used, 0, *limit));
      }
      if (!group.has_relative_path()) break;
    }
  }
  return room;
}

Index available_memory() {
  constexpr Index kUnknown = Index{1} << 40;
  const auto bytes = [](const char* key, Index otherwise) {
    return number_in("/proc/meminfo", key).value_or(otherwise) << 10;
  };
  return std::min(bytes("MemAvailable:", kUnknown), room_in_cgroups()) + bytes("SwapFree:", 0);
}

[[noreturn]] void run_out(Index bytes, Index available) {
  throw BackendError(fmt::format("out of host memory: {} MiB more are needed, and {} MiB are free",
                                 ceil_div(bytes, kMiB), available / kMiB));
}

/// Linux grants more memory than it has, and kills a process when that is used. So a buffer is used
/// here, piece by piece for as long as the rest fits: other ranks may be doing the same.
void claim(std::byte* data, Index bytes, int threads) {
  constexpr Index kPiece = 64 * kMiB;
  constexpr Index kPage = 4096;
  constexpr Index kMostRivals = 128;
  for (Index done = 0; bytes - done >= kPiece;) {
    const Index available = available_memory();
    if (bytes - done > available - kPiece) run_out(bytes + kPiece, available + done);
    if (bytes - done < available / kMostRivals) return;
    const Index end = std::min(bytes, done + std::max(kPiece, available / kMostRivals));
#pragma omp parallel for num_threads(threads)
    for (Index at = done; at < end; at += kPage) data[at] = std::byte{0};
    done = end;
  }
}

}  // namespace

Buffer allocate(const Context& context, Index bytes) {
  constexpr Index kHugePage = Index{2} << 20;
  const bool large = bytes >= 2 * kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, large ? kHugePage : kCacheLine, std::max<Index>(bytes, 1)) != 0)
    run_out(bytes, available_memory());
  Buffer buffer(static_cast<std::byte*>(data), [](std::byte* owned) { std::free(owned); });
  if (large) madvise(data, bytes, MADV_HUGEPAGE);
  claim(buffer.get(), bytes, context.options.threads);
  return buffer;
}

}  // namespace vrank::packed::cpu
