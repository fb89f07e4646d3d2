#pragma once

namespace vrank::launcher {

/// A TCP port that nothing on this host is using now.
int free_port();

/// Moves this process, which must have one thread, to a new network that has only loopback.
void go_offline();

}  // namespace vrank::launcher
