#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include <vrank/error.hpp>

namespace vrank::real {

/// Owns a file descriptor, or the -1 of a call that failed.
class Handle {
 public:
  explicit Handle(int number = -1) : number_(number) {}
  Handle(Handle&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Handle() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// The result of a system call. Throws a BackendError if that says that `action` has failed.
template <class Result>
Result checked(Result result, const char* action) {
  if (result < 0) throw BackendError(std::string("cannot ") + action + ": " + std::strerror(errno));
  return result;
}

inline Handle opened(int number, const char* action) { return Handle(checked(number, action)); }

/// How other processes can open a descriptor of this one.
inline std::string path_of(const Handle& file) {
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file.get());
}

}  // namespace vrank::real
