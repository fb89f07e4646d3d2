// A Wire in MPI's terms.
#pragma once

#include <mpi.h>

#include <vrank/real/communicator.hpp>

namespace vrank::real::mpi {

/// Throws a BackendError that names the call.
void check(int status, const char* call);

/// MPI_OP_NULL where MPI has none.
MPI_Op builtin_op(ops::Native op, DType dtype);

/// The datatype and the op for one call. A user op lives as long as this does.
class Handles {
 public:
  explicit Handles(const Wire& wire);
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles();

  [[nodiscard]] MPI_Datatype type() const { return type_; }
  [[nodiscard]] MPI_Op op() const { return op_; }

 private:
  bool user_;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  MPI_Op op_ = MPI_OP_NULL;
};

}  // namespace vrank::real::mpi
