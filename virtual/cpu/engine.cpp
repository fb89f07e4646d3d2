#include <fmt/format.h>
#include <omp.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

#include <vrank/error.hpp>
#include <vrank/packed/cpu_kernels.hpp>

#include "steps.hpp"

namespace vrank::packed {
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

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const CpuOptions& options) : context_{*this, options} {
    if (options.threads <= 0) context_.options.threads = omp_get_max_threads();
    if (options.instruction_set > best_instruction_set()) {
      throw BackendError("this processor lacks the instruction set that was asked for");
    }
  }

  [[nodiscard]] std::string_view name() const override { return "cpu"; }
  [[nodiscard]] bool on_host() const override { return true; }
  [[nodiscard]] Index saturating_bytes() const override {
    return context_.options.threads == 1 ? 0 : context_.options.threads * (Index{8} << 10);
  }

  Buffer allocate(Index bytes) override {
    constexpr Index kHugePage = Index{2} << 20;
    const bool large = bytes >= 2 * kHugePage;
    void* data = nullptr;
    if (posix_memalign(&data, large ? kHugePage : cpu::kCacheLine, std::max<Index>(bytes, 1)) !=
        0) {
      run_out(bytes, available_memory());
    }
    Buffer buffer(static_cast<std::byte*>(data), [](std::byte* owned) { std::free(owned); });
    if (large) madvise(data, bytes, MADV_HUGEPAGE);
    claim(buffer.get(), bytes, context_.options.threads);
    return buffer;
  }

  void copy(void* to, const void* from, Index bytes) override {
    if (context_.threads_for(bytes) > 1) {
      copy_blocks({static_cast<const std::byte*>(from), static_cast<std::byte*>(to), bytes});
    } else if (bytes > 0) {
      std::memcpy(to, from, bytes);
    }
  }
  void fill(void* to, std::byte value, Index bytes) override {
    std::fill_n(static_cast<std::byte*>(to), bytes, value);
  }
  void download(void* to, const void* from, Index bytes) override { copy(to, from, bytes); }
  void wait() override {}

  void copy_blocks(const BlockCopy& step) override { cpu::copy_blocks(context_, step); }
  void fold(const Reduction& reduction, const Fold& step) override {
    cpu::fold(context_, reduction, step);
  }
  void scan(const Reduction& reduction, const Scan& step) override {
    cpu::scan(context_, reduction, step);
  }
  void generate(const Generate& step) override { cpu::generate(context_, step); }
  void weigh(const Weigh& step) override { cpu::weigh(context_, step); }
  void replay(const Replay& step) override { cpu::replay(context_, step); }
  void tally(const Tally& step) override { cpu::tally(context_, step); }

  double time(const std::function<void()>& work) override {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    work();
    return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  }

 private:
  cpu::Context context_;
};

}  // namespace

InstructionSet best_instruction_set() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) {
    return InstructionSet::kBaseline;
  }
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  return avx512 ? InstructionSet::kAvx512 : InstructionSet::kAvx2;
#else
  return InstructionSet::kBaseline;
#endif
}

Combiner host_combiner(const Reduction& reduction) {
  return reduction.cpu[static_cast<int>(best_instruction_set())].combine;
}

std::unique_ptr<Engine> make_cpu_engine(const CpuOptions& options) {
  return std::make_unique<CpuEngine>(options);
}

}  // namespace vrank::packed
