#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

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

/// Returns `work()`, and puts `subject` in front of the message of its InputError.
template <class Work>
auto concerning(std::string_view subject, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError(std::string(subject) + ": " + error.what());
  }
}

}  // namespace vrank
