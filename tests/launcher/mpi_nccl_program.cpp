// Sums rank + 1 with NCCL, which it starts over MPI, on the GPU that the local rank names.
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <mpi.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call) check(static_cast<int>(call), #call)
// Loaded at run time, so that building needs only the header.
#define NCCL(function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))

namespace {

void check(int status, const char* call) {
  if (status == 0) return;
  std::fprintf(stderr, "%s gave %d\n", call, status);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  void* library = dlopen("libnccl.so.2", RTLD_NOW);
  const char* local_rank = std::getenv("LOCAL_RANK");
  CHECK(library == nullptr);
  CHECK(local_rank == nullptr);
  CHECK(cudaSetDevice(static_cast<int>(std::strtol(local_rank, nullptr, 10))));

  ncclUniqueId id = {};
  if (rank == 0) CHECK(NCCL(ncclGetUniqueId)(&id));
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t comm = nullptr;
  CHECK(NCCL(ncclCommInitRank)(&comm, ranks, id, rank));

  int sum = rank + 1;
  void* on_gpu = nullptr;
  CHECK(cudaMalloc(&on_gpu, sizeof(sum)));
  CHECK(cudaMemcpy(on_gpu, &sum, sizeof(sum), cudaMemcpyHostToDevice));
  CHECK(NCCL(ncclAllReduce)(on_gpu, on_gpu, 1, ncclInt32, ncclSum, comm, nullptr));
  CHECK(cudaMemcpy(&sum, on_gpu, sizeof(sum), cudaMemcpyDeviceToHost));
  std::printf("rank %d of %d has %d\n", rank, ranks, sum);
  CHECK(NCCL(ncclCommDestroy)(comm));
  MPI_Finalize();
}
