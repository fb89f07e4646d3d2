#include <vrank/real/c_types.hpp>

#include <mpi.h>

void vrank_extreme_of_c_type(int type, bool max, const std::byte* in, std::byte* out, int count) {
#define VRANK_HANDLE(name, type) name,
  const MPI_Datatype handles[] = {VRANK_C_TYPES(VRANK_HANDLE)};
  MPI_Allreduce(in, out, count, handles[type], max ? MPI_MAX : MPI_MIN, MPI_COMM_WORLD);
}
