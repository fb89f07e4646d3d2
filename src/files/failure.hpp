// Inner code states the cause of a fault; the public entry points add the file's name.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include <vrank/error.hpp>

namespace vrank::files {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] inline void fail_with_errno(std::string_view action) {
  const int code = errno;
  fail("cannot {}: {}", action, std::generic_category().message(code));
}

/// Returns `work()`, and puts `subject` in front of the message of its InputError.
template <class Work>
auto concerning(std::string_view subject, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    fail("{}: {}", subject, error.what());
  }
}

}  // namespace vrank::files
