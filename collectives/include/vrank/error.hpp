#pragma once

#include <stdexcept>

namespace vrank {

/// The request or its data is at fault. The program exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A backend is missing or has failed. The program exits with status 3.
class BackendError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace vrank
