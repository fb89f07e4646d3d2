#include "monitor.hpp"

#include <fmt/format.h>

#include <vrank/error.hpp>

#include "../watch/contact.hpp"
#include "api.hpp"

namespace vrank::real::nccl {

Monitor::Monitor(ncclComm_t comm, cudaStream_t stream, int process)
    : comm_(comm), stream_(stream), process_(process), abort_([this] {
        {
          const std::scoped_lock lock(mutex_);
          over_ = true;
        }
        VRANK_NCCL_FUNCTION(ncclCommAbort)(comm_);
      }) {
  int device = 0;
  cudaGetDevice(&device);
  thread_ = std::thread(&Monitor::watch, this, device);
}

Monitor::~Monitor() {
  {
    const std::scoped_lock lock(mutex_);
    over_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Monitor::watch(int device) {
  cudaSetDevice(device);
  // Or its calls would break a graph that another thread is capturing.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  cudaEvent_t marker = nullptr;
  // A program of the user's has no watchdog, and its stream is left alone.
  if (activity()->presence == Presence::kPresent)
    cudaEventCreateWithFlags(&marker, cudaEventDisableTiming);

  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, 2 * kBeat, [&] { return over_; })) {
    try {
      check_for_errors();
    } catch (const BackendError& error) {
      lock.unlock();
      abort_job(Failure().status, fmt::format("on rank {}: {}", process_, error.what()));
    }
    lock.unlock();
    if (marker != nullptr) follow_queue(marker);
    lock.lock();
  }
  lock.unlock();
  if (marked_) --activity()->busy_queues;
  if (marker != nullptr) cudaEventDestroy(marker);
}

void Monitor::check_for_errors() {
  ncclResult_t state = ncclSuccess;
  VRANK_NCCL(ncclCommGetAsyncError, comm_, &state);
  if (state == ncclSuccess || state == ncclInProgress) return;
  const Label step = activity()->pulse(process_).step;
  check(state, fmt::format("NCCL's work in the background, after {},", step.text()).c_str());
}

void Monitor::follow_queue(cudaEvent_t marker) {
  if (marked_ && cudaEventQuery(marker) != cudaErrorNotReady) {
    marked_ = false;
    --activity()->busy_queues;
    ++activity()->drained_queues;
  }
  if (marked_ || !queued_.exchange(false)) return;
  // Counted first, for a stream that is stuck can hold up these calls too.
  marked_ = true;
  ++activity()->busy_queues;
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  if (cudaStreamIsCapturing(stream_, &capture) == cudaSuccess &&
      capture == cudaStreamCaptureStatusNone) {
    cudaEventRecord(marker, stream_);
  }
}

}  // namespace vrank::real::nccl
