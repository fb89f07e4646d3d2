// A virtual backend: memory, and the steps that run on it.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/instruction_set.hpp>
#include <vrank/packed/steps.hpp>

namespace vrank::packed {

struct Replay;
struct Tally;

/// Owns an engine's memory, which is aligned to 64 bytes or more.
using Buffer = std::unique_ptr<std::byte, void (*)(std::byte*)>;

inline Buffer no_buffer() { return {nullptr, nullptr}; }

/// Steps are queued in order and may run later. An engine serves one thread and one stream; after
/// its first call at a size it neither allocates nor waits.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual bool on_host() const = 0;

  /// A GPU's UUID, or nothing.
  [[nodiscard]] virtual std::string device_id() const { return {}; }

  /// The cudaStream_t that steps are queued on, or null.
  [[nodiscard]] virtual void* stream() const { return nullptr; }

  /// How many bytes of independent columns keep the whole device busy.
  [[nodiscard]] virtual Index saturating_bytes() const = 0;

  /// Throws a BackendError that names the amount.
  virtual Buffer allocate(Index bytes) = 0;

  /// Within the engine's memory, or from the host's to it. The host's may be reused at once.
  virtual void copy(void* to, const void* from, Index bytes) = 0;
  virtual void fill(void* to, std::byte value, Index bytes) = 0;
  /// Waits for the steps so far, and copies to the host.
  virtual void download(void* to, const void* from, Index bytes) = 0;
  virtual void wait() = 0;

  virtual void copy_blocks(const BlockCopy& step) = 0;
  virtual void fold(const Reduction& reduction, const Fold& step) = 0;
  virtual void scan(const Reduction& reduction, const Scan& step) = 0;
  virtual void generate(const Generate& step) = 0;
  virtual void weigh(const Weigh& step) = 0;
  virtual void replay(const Replay& step) = 0;
  virtual void tally(const Tally& step) = 0;

  /// Microseconds that the steps queued by `work` take, by the device's own clock.
  virtual double time(const std::function<void()>& work) = 0;

  /// Copies rows to `to`, `pitch` bytes apart. Ignores their mask.
  void copy_rows(const Rows& rows, std::byte* to, Index pitch);

  /// All the scratch memory that the engine has taken.
  [[nodiscard]] Index scratch_bytes() const { return scratch_bytes_; }

 private:
  friend class Scratch;
  struct Slot {
    std::byte* data = nullptr;
    Index bytes = 0;
  };
  std::vector<Slot> slots_;
  std::size_t slots_in_use_ = 0;
  std::vector<Buffer> scratch_;  // outgrown buffers too: a captured graph may still name them
  Index scratch_bytes_ = 0;
};

/// Borrows memory from an engine for the steps queued within a scope.
class Scratch {
 public:
  Scratch(Engine& engine, Index bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { --engine_.slots_in_use_; }

  [[nodiscard]] std::byte* get() const { return data_; }

 private:
  Engine& engine_;
  std::byte* data_;
};

struct CpuOptions {
  int threads = 0;  ///< 0: as many as OpenMP would use
  InstructionSet instruction_set = best_instruction_set();
};
std::unique_ptr<Engine> make_cpu_engine(const CpuOptions& options = {});

/// Combines states on the host: right = combine(left, right).
using Combiner = void (*)(const std::byte* left, std::byte* right, Index count);
Combiner host_combiner(const Reduction& reduction);

struct CudaOptions {
  int device = 0;
  void* stream = nullptr;  ///< a cudaStream_t; null is the default stream
};
/// Makes the device current. Throws a BackendError that says why there is no GPU to use.
std::unique_ptr<Engine> make_cuda_engine(const CudaOptions& options = {});

/// At least 1; throws as `make_cuda_engine` does.
int cuda_device_count();

struct GpuInfo {
  std::string name;
  std::string runtime;  ///< CUDA versions, such as "13.0"
  std::string driver;
};

/// Of the current GPU.
GpuInfo describe_gpu();

}  // namespace vrank::packed
