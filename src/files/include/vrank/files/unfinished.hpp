#pragma once

namespace vrank::files {

/// Removes the temporary file of an output that is being written, for a process that is about to
/// end without unwinding. Safe in a signal handler.
void discard_unfinished() noexcept;

}  // namespace vrank::files
