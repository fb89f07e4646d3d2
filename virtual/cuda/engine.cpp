#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <span>

#include <vrank/error.hpp>
#include <vrank/packed/rounding.hpp>

#include "steps.hpp"

namespace vrank::packed {
namespace cuda {

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // reported here, so not again by the caller's next call
  throw BackendError(fmt::format("CUDA failed while {}: {}", doing, cudaGetErrorString(status)));
}

namespace {

/// Only code for Hopper or later can. A user's op may be built for other GPUs than the library is.
bool compiled_to_wait(const void* kernel) {
  cudaFuncAttributes built = {};
  check(cudaFuncGetAttributes(&built, kernel), "loading the kernels");
  return built.ptxVersion >= 90;
}

}  // namespace

void Context::launch_with(const Launch& shape, void** arguments) const {
  if (shape.blocks > std::numeric_limits<int>::max()) {
    throw BackendError(
        fmt::format("this shape needs {} blocks, too many for one launch", shape.blocks));
  }
  const auto waits = [&] {
    auto known = can_wait.find(shape.kernel);
    if (known == can_wait.end())
      known = can_wait.emplace(shape.kernel, compiled_to_wait(shape.kernel)).first;
    return known->second;
  };
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {
      .gridDim = dim3(static_cast<unsigned>(shape.blocks)),
      .blockDim =
          dim3(static_cast<unsigned>(shape.threads_x), static_cast<unsigned>(shape.threads_y),
               static_cast<unsigned>(shape.threads_z)),
      .dynamicSmemBytes = static_cast<std::size_t>(shape.shared_bytes),
      .stream = stream,
      .attrs = &early,
      .numAttrs = shape.early && waits() ? 1U : 0U};
  check(cudaLaunchKernelExC(&config, shape.kernel, arguments), "launching a kernel");
}

}  // namespace cuda

namespace {

using cuda::check;

/// Lets this thread allocate while its stream is being captured into a graph.
class OutsideCapture {
 public:
  OutsideCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// For what must be there whether or not a graph that is being captured ever runs.
void upload_at_once(std::byte* to, std::span<const std::byte> bytes) {
  const OutsideCapture outside;
  check(cudaMemcpyAsync(to, bytes.data(), bytes.size(), cudaMemcpyDefault, cudaStreamPerThread),
        "copying");
  check(cudaStreamSynchronize(cudaStreamPerThread), "copying");
}

using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "creating an event");
  return {event, &cudaEventDestroy};
}

class CudaEngine final : public Engine {
 public:
  explicit CudaEngine(const CudaOptions& options)
      : device_(options.device), context_{*this, static_cast<cudaStream_t>(options.stream)} {
    int processors = 0;
    check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device_),
          "querying the GPU");
    context_.processors = processors;
    // Shows, before any work is queued, whether the kernels were built for this GPU.
    cuda::compiled_to_wait(cuda::copy_runs_kernel());
    context_.arrived = reinterpret_cast<unsigned*>(arrived_.get());
    upload_at_once(arrived_.get(), std::array<std::byte, sizeof(unsigned)>{});
  }

  [[nodiscard]] std::string_view name() const override { return "cuda"; }
  [[nodiscard]] bool on_host() const override { return false; }
  [[nodiscard]] void* stream() const override { return context_.stream; }
  [[nodiscard]] Index saturating_bytes() const override { return context_.processors * 2048; }

  [[nodiscard]] std::string device_id() const override {
    cudaDeviceProp properties = {};
    check(cudaGetDeviceProperties(&properties, device_), "querying the GPU");
    const auto hex = [&](int first, int count) {
      const auto bytes = std::as_bytes(std::span(properties.uuid.bytes)).subspan(first, count);
      return fmt::format("{:02x}", fmt::join(bytes, ""));
    };
    return fmt::format("GPU-{}-{}-{}-{}-{}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2),
                       hex(10, 6));
  }

  Buffer allocate(Index bytes) override {
    const OutsideCapture outside;
    void* data = nullptr;
    check(cudaMalloc(&data, std::max<Index>(bytes, 1)),
          fmt::format("allocating {} bytes of GPU memory", bytes));
    return {static_cast<std::byte*>(data), [](std::byte* owned) { cudaFree(owned); }};
  }

  void copy(void* to, const void* from, Index bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, context_.stream), "copying");
  }
  void fill(void* to, std::byte value, Index bytes) override {
    check(cudaMemsetAsync(to, static_cast<int>(value), bytes, context_.stream), "filling memory");
  }
  void download(void* to, const void* from, Index bytes) override {
    copy(to, from, bytes);
    wait();
  }
  void wait() override { check(cudaStreamSynchronize(context_.stream), "running"); }

  void copy_blocks(const BlockCopy& step) override { cuda::copy_blocks(context_, step); }
  void fold(const Reduction& reduction, const Fold& step) override {
    cuda::fold(context_, reduction, step);
  }
  void scan(const Reduction& reduction, const Scan& step) override {
    cuda::scan(context_, reduction, step);
  }
  void weigh(const Weigh& step) override { cuda::weigh(context_, step); }
  void replay(const Replay& step) override {
    cuda::replay(context_, step, tables_of(step.rounding.order));
  }
  void tally(const Tally& step) override { cuda::tally(context_, step); }
  void generate(const Generate& step) override {
    const Index elements = step.ranks.size() * step.columns.size();
    if (elements == 0) return;
    const Index blocks =
        std::min(ceil_div<Index>(elements, cuda::kThreads), 32 * context_.processors);
    context_.launch({cuda::generate_kernel(step.dtype, !step.distribution.is_default()), blocks},
                    step);
  }

  double time(const std::function<void()>& work) override {
    check(cudaEventRecord(start_.get(), context_.stream), "timing");
    work();
    check(cudaEventRecord(stop_.get(), context_.stream), "timing");
    check(cudaEventSynchronize(stop_.get()), "running");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "timing");
    return 1e3 * milliseconds;
  }

 private:
  struct ByContent {
    bool operator()(const std::shared_ptr<const Order>& a,
                    const std::shared_ptr<const Order>& b) const {
      return a != b && *a < *b;
    }
  };

  /// Kept for good, like scratch memory: a captured graph may name them.
  const std::byte* tables_of(const std::shared_ptr<const Order>& order) {
    if (const auto known = orders_.find(order); known != orders_.end()) return known->second.get();
    const auto leaves = std::as_bytes(std::span(order->leaves));
    const auto runs = std::as_bytes(std::span(order->runs));
    Buffer tables = allocate(std::ssize(leaves) + std::ssize(runs));
    upload_at_once(tables.get(), leaves);
    upload_at_once(tables.get() + leaves.size(), runs);
    return orders_.emplace(order, std::move(tables)).first->second.get();
  }

  int device_;
  std::map<std::shared_ptr<const Order>, Buffer, ByContent> orders_;
  cuda::Context context_;
  Buffer arrived_ = CudaEngine::allocate(sizeof(unsigned));
  Event start_ = make_event();
  Event stop_ = make_event();
};

}  // namespace

int cuda_device_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  int driver = 0;
  cudaDriverGetVersion(&driver);
  throw BackendError(driver == 0 ? "there is no NVIDIA driver" : cudaGetErrorString(status));
}

GpuInfo describe_gpu() {
  const auto version = [](cudaError_t (*query)(int*)) {
    int code = 0;
    check(query(&code), "querying the GPU");
    return fmt::format("{}.{}", code / 1000, code % 1000 / 10);
  };
  int device = 0;
  cudaDeviceProp properties = {};
  check(cudaGetDevice(&device), "querying the GPU");
  check(cudaGetDeviceProperties(&properties, device), "querying the GPU");
  return {properties.name, version(cudaRuntimeGetVersion), version(cudaDriverGetVersion)};
}

std::unique_ptr<Engine> make_cuda_engine(const CudaOptions& options) {
  cuda_device_count();
  check(cudaSetDevice(options.device), fmt::format("selecting GPU {}", options.device));
  return std::make_unique<CudaEngine>(options);
}

}  // namespace vrank::packed
