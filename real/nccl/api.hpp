// NCCL's functions, found at run time so that the program starts without the library.
#pragma once

#include <nccl.h>

namespace vrank::real::nccl {

/// Throws a BackendError if NCCL is not there.
void* find(const char* name);

/// Throws a BackendError that names the call.
void check(ncclResult_t status, const char* call);

/// One look-up for each function; `Tag` tells apart those of the same type.
template <class Function, class Tag>
Function* cached(const char* name, Tag /*tag*/) {
  static auto* const function = reinterpret_cast<Function*>(find(name));
  return function;
}

}  // namespace vrank::real::nccl

#define VRANK_NCCL_FUNCTION(name) ::vrank::real::nccl::cached<decltype(name)>(#name, [] {})
#define VRANK_NCCL(name, ...) \
  ::vrank::real::nccl::check(VRANK_NCCL_FUNCTION(name)(__VA_ARGS__), #name)
