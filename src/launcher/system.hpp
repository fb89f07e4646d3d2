// System calls that throw.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include <vrank/error.hpp>

#include <vrank/real/handle.hpp>

namespace vrank::launcher {

template <class Result>
Result checked(Result result, const char* action) {
  if (result < 0) throw BackendError(std::string("cannot ") + action + ": " + std::strerror(errno));
  return result;
}

using real::Handle;

inline Handle opened(int number, const char* action) { return Handle(checked(number, action)); }

}  // namespace vrank::launcher
