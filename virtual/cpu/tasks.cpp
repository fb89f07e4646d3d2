#include <omp.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "steps.hpp"

namespace vrank::packed::cpu {
namespace {

/// Any library in the process that was built with -ffast-math may have turned subnormals off.
class DefaultFloatMode {
#ifdef __x86_64__
 public:
  DefaultFloatMode() {
    if (changed()) _mm_setcsr(kDefault);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (changed()) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned kDefault = _MM_MASK_MASK;
  [[nodiscard]] bool changed() const { return (saved_ & ~_MM_EXCEPT_MASK) != kDefault; }
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace

void run_tasks(const Context& context, int threads, Index count, Index workspace_bytes,
               void (*work)(const void*, Range, std::byte*), const void* closure) {
  threads = static_cast<int>(std::clamp<Index>(count, 1, threads));
  workspace_bytes = round_up(workspace_bytes, kCacheLine);
  const Scratch workspaces(context.engine, threads * workspace_bytes);
  if (threads == 1) {
    [[maybe_unused]] const DefaultFloatMode mode;
    return work(closure, {0, count}, workspaces.get());
  }
  // The same thread gets the same tasks each time, and so finds them in its own cache.
  // Spare threads idle along, as in `in_parallel`.
#pragma omp parallel num_threads(context.options.threads)
  if (const Index thread = omp_get_thread_num(); thread < threads) {
    [[maybe_unused]] const DefaultFloatMode mode;
    const Index team = std::min(omp_get_num_threads(), threads);
    work(closure, {count * thread / team, count * (thread + 1) / team},
         workspaces.get() + thread * workspace_bytes);
  }
}

}  // namespace vrank::packed::cpu
