// NCCL's calls return before their work is done, so a failure or an endless wait shows only later.
#pragma once

#include <nccl.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <vrank/real/watchdog.hpp>

namespace vrank::real::nccl {

/// A thread that ends the job at an asynchronous error, and tells the watchdog whether collectives
/// are under way. It is not the watchdog's own thread, because a call to CUDA can block.
class Monitor {
 public:
  /// The communicator must be on the calling thread's GPU. It is aborted if the job fails.
  Monitor(ncclComm_t comm, cudaStream_t stream, int process);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

  /// To be called after each call that may have queued work.
  void note_queued() { queued_.store(true, std::memory_order_release); }

 private:
  void watch(int device);
  void check_for_errors();
  void follow_queue(cudaEvent_t marker);

  ncclComm_t comm_;
  cudaStream_t stream_;
  int process_;
  std::atomic<bool> queued_ = false;
  bool marked_ = false;  ///< the marker is in the stream, behind collectives

  std::mutex mutex_;
  std::condition_variable wake_;
  bool over_ = false;
  AbortHook abort_;
  std::thread thread_;
};

}  // namespace vrank::real::nccl
