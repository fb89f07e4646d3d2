#include "api.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <vrank/error.hpp>

namespace vrank::real::nccl {

void* find(const char* name) {
  static void* const library = [] {
    void* loaded = dlopen("libnccl.so.2", RTLD_NOW);
    if (loaded == nullptr) throw BackendError(fmt::format("NCCL cannot be loaded: {}", dlerror()));
    return loaded;
  }();
  void* function = dlsym(library, name);
  if (function == nullptr)
    throw BackendError(fmt::format("this NCCL is too old: it has no {}", name));
  return function;
}

void check(ncclResult_t status, const char* call) {
  if (status == ncclSuccess) return;
  throw BackendError(fmt::format("{} failed: {}. {}", call,
                                 VRANK_NCCL_FUNCTION(ncclGetErrorString)(status),
                                 VRANK_NCCL_FUNCTION(ncclGetLastError)(nullptr)));
}

}  // namespace vrank::real::nccl
