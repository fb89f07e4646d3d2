#pragma once

#include <string>
#include <vector>

namespace vrank::real {

/// Runs `command`, a launcher of so many processes, and watches them. Returns the status that they
/// report, or throws how they failed. Either way, none of them and none of their files is left.
int supervise(std::vector<std::string> command, int processes, bool is_open_mpi);

}  // namespace vrank::real
