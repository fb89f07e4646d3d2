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

}  // namespace vrank::files
