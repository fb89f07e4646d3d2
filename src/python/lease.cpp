#include "lease.hpp"

#include <omp.h>

#include <cstdint>
#include <map>
#include <set>
#include <thread>

#ifdef VRANK_CUDA
#include <vrank/packed/cuda_support.hpp>
#endif

namespace vrank::python {

struct Lease::Pool {
  std::vector<std::unique_ptr<packed::Engine>> idle;
  bool captured = false;
  std::set<std::vector<Index>> constants;
};

namespace {

/// Work that is done in order can share scratch memory.
struct Queue {
  int device = 0;
  void* stream = nullptr;
  std::uint64_t capture = 0;  ///< a graph may be replayed on any stream
  std::thread::id thread;     ///< for the stream that is another in each thread

  auto operator<=>(const Queue&) const = default;
};

// Never destroyed: by then the CUDA runtime may be gone.
std::map<Queue, Lease::Pool>& pools() {
  static auto& all = *new std::map<Queue, Lease::Pool>;
  return all;
}

bool forked = false;

bool on_gpu(int device) { return device >= 0; }

Lease::Pool& pool_of(int device, void* stream) {
  Queue queue = {device, stream};
  bool captured = false;
#ifdef VRANK_CUDA
  if (stream != nullptr) {  // the default stream cannot be captured
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    unsigned long long capture = 0;
    packed::cuda::check(
        cudaStreamGetCaptureInfo(static_cast<cudaStream_t>(stream), &status, &capture),
        "querying the stream");
    captured = status != cudaStreamCaptureStatusNone;
    if (captured) queue.capture = capture + 1;
    if (stream == cudaStreamPerThread) queue.thread = std::this_thread::get_id();
  }
#endif
  Lease::Pool& pool = pools()[queue];
  pool.captured = captured;
  return pool;
}

}  // namespace

Lease::CurrentDevice::CurrentDevice(int device) : device_(device), previous_(device) {
#ifdef VRANK_CUDA
  if (on_gpu(device)) packed::cuda::check(cudaGetDevice(&previous_), "looking for the GPU");
  if (previous_ != device_) packed::cuda::check(cudaSetDevice(device), "selecting the GPU");
#endif
}

Lease::CurrentDevice::~CurrentDevice() {
#ifdef VRANK_CUDA
  if (previous_ != device_) cudaSetDevice(previous_);
#endif
}

Lease::Lease(int device, void* stream) : current_(device), pool_(pool_of(device, stream)) {
  if (pool_.idle.empty()) {
    engine_ = on_gpu(device) ? packed::make_cuda_engine({device, stream})
                             : packed::make_cpu_engine({.threads = forked ? 1 : 0});
  } else {
    engine_ = std::move(pool_.idle.back());
    pool_.idle.pop_back();
  }
  if (forked) {
    threads_ = omp_get_max_threads();
    omp_set_num_threads(1);
  }
}

Lease::~Lease() {
  if (threads_ > 0) omp_set_num_threads(threads_);
  pool_.idle.push_back(std::move(engine_));
}

const Index* Lease::lasting(const std::vector<Index>& numbers) const {
  return pool_.captured ? pool_.constants.insert(numbers).first->data() : numbers.data();
}

Collectable::~Collectable() {
#ifdef VRANK_CUDA
  if (on_host) return;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  buffer.reset();
  cudaThreadExchangeStreamCaptureMode(&mode);
#endif
}

Index free_scratch() {
  Index bytes = 0;
  for (auto& [queue, pool] : pools()) {
    if (pool.captured) continue;
    for (const auto& engine : pool.idle) bytes += engine->scratch_bytes();
    pool.idle.clear();
  }
  return bytes;
}

void forget_threads() {
  forked = true;
  for (auto& [queue, pool] : pools()) {
    if (!on_gpu(queue.device)) pool.idle.clear();
  }
}

}  // namespace vrank::python
