#include <omp.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include <vrank/error.hpp>
#include <vrank/packed/cpu_kernels.hpp>

#include "steps.hpp"

namespace vrank::packed {
namespace {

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

  Buffer allocate(Index bytes) override { return cpu::allocate(context_, bytes); }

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

Combiner host_combiner(const Reduction& reduction) {
  return reduction.cpu[static_cast<int>(best_instruction_set())].combine;
}

std::unique_ptr<Engine> make_cpu_engine(const CpuOptions& options) {
  return std::make_unique<CpuEngine>(options);
}

}  // namespace vrank::packed
