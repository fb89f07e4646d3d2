// System calls that throw, and descriptors that close.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include <vrank/error.hpp>

namespace vrank::launcher {

template <class Result>
Result checked(Result result, const char* action) {
  if (result < 0) throw BackendError(std::string("cannot ") + action + ": " + std::strerror(errno));
  return result;
}

class Handle {
 public:
  Handle() = default;
  Handle(int number, const char* action) : number_(checked(number, action)) {}
  Handle(Handle&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Handle() {
    if (number_ >= 0) close(number_);
  }

  /// Negative if there is none.
  [[nodiscard]] int get() const { return number_; }

  /// Where a process that has not inherited it can open it.
  [[nodiscard]] std::string path() const {
    return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(number_);
  }

 private:
  int number_ = -1;
};

}  // namespace vrank::launcher
