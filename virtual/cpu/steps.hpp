// The steps of the CPU engine, and how they share work between threads.
#pragma once

#include <algorithm>
#include <cstddef>

#include <vrank/cache.hpp>
#include <vrank/packed/engine.hpp>

namespace vrank::packed::cpu {

struct Context {
  Engine& engine;
  CpuOptions options;

  /// How many threads are worth starting for work that is like reading `bytes`.
  [[nodiscard]] int threads_for(Index bytes) const {
    constexpr Index kBytesAThread = Index{64} << 10;
    // Waking the team at all costs as much as several threads' shares.
    if (bytes < 8 * kBytesAThread) return 1;
    return static_cast<int>(std::min<Index>(bytes / kBytesAThread, options.threads));
  }
};

/// Calls `work(tasks, workspace)` for ranges that cover 0 to `count`. Each thread has a workspace
/// of its own, and computes with subnormals kept, whatever mode the caller's thread is in.
void run_tasks(const Context& context, int threads, Index count, Index workspace_bytes,
               void (*work)(const void* closure, Range tasks, std::byte* workspace),
               const void* closure);

template <class Work>
void for_each_task(const Context& context, int threads, Index count, Index workspace_bytes,
                   const Work& work) {
  const auto each = [](const void* closure, Range tasks, std::byte* workspace) {
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      (*static_cast<const Work*>(closure))(task, workspace);
    }
  };
  run_tasks(context, threads, count, workspace_bytes, each, &work);
}

Buffer allocate(const Context& context, Index bytes);
void fold(const Context& context, const Reduction& reduction, const Fold& step);
void scan(const Context& context, const Reduction& reduction, const Scan& step);
void copy_blocks(const Context& context, const BlockCopy& step);
void generate(const Context& context, const Generate& step);
void weigh(const Context& context, const Weigh& step);
void replay(const Context& context, const Replay& step);
void tally(const Context& context, const Tally& step);

}  // namespace vrank::packed::cpu
