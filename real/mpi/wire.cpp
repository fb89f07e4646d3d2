#include "wire.hpp"

#include <array>
#include <string>

#include <vrank/error.hpp>

namespace vrank::real::mpi {
namespace {

using ops::Native;

// An MPI user function takes no closure. It runs inside a blocking call, on the caller's thread.
thread_local const Wire* current_wire = nullptr;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI sets the signature
void apply_user_op(void* left, void* right, int* count, MPI_Datatype* /*type*/) {
  current_wire->user_op(static_cast<const std::byte*>(left), static_cast<std::byte*>(right),
                        *count);
}

MPI_Datatype builtin_type(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return MPI_FLOAT;
    case DType::kFloat64: return MPI_DOUBLE;
    case DType::kInt8: return MPI_INT8_T;
    case DType::kInt16: return MPI_INT16_T;
    case DType::kInt32: return MPI_INT32_T;
    case DType::kInt64: return MPI_INT64_T;
    case DType::kUInt8: return MPI_UINT8_T;
    case DType::kUInt16: return MPI_UINT16_T;
    case DType::kUInt32: return MPI_UINT32_T;
    case DType::kUInt64: return MPI_UINT64_T;
    case DType::kBool: return MPI_C_BOOL;
    default: return MPI_DATATYPE_NULL;
  }
}

}  // namespace

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw BackendError(std::string(call) + " failed: " + text.data());
}

MPI_Op builtin_op(Native op, DType dtype) {
  if (builtin_type(dtype) == MPI_DATATYPE_NULL) return MPI_OP_NULL;
  const bool logical = dtype == DType::kBool;
  switch (op) {
    case Native::kSum: return MPI_SUM;
    case Native::kProd: return MPI_PROD;
    case Native::kMin: return logical ? MPI_LAND : MPI_MIN;
    case Native::kMax: return logical ? MPI_LOR : MPI_MAX;
    case Native::kAnd: return logical ? MPI_LAND : MPI_BAND;
    case Native::kOr: return logical ? MPI_LOR : MPI_BOR;
    case Native::kXor: return logical ? MPI_LXOR : MPI_BXOR;
    default: return MPI_OP_NULL;
  }
}

Handles::Handles(const Wire& wire) : user_(wire.user_op != nullptr) {
  if (!user_) {
    type_ = builtin_type(wire.dtype);
    op_ = builtin_op(wire.op, wire.dtype);
    return;
  }
  current_wire = &wire;
  check(MPI_Type_contiguous(static_cast<int>(wire.element_size), MPI_BYTE, &type_),
        "MPI_Type_contiguous");
  check(MPI_Type_commit(&type_), "MPI_Type_commit");
  check(MPI_Op_create(&apply_user_op, /*commute=*/1, &op_), "MPI_Op_create");
}

Handles::~Handles() {
  if (!user_) return;
  MPI_Op_free(&op_);
  MPI_Type_free(&type_);
}

}  // namespace vrank::real::mpi
