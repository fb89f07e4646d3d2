// What can be known about a command before it runs.
#pragma once

#include <span>
#include <string>

namespace vrank::launcher {

/// Throws an InputError that says why `name` cannot be run.
void require_program(const std::string& name);

/// Whether the command, or a program or Python script in it, names an MPI library or mpi4py.
bool names_mpi(std::span<const std::string> command);

}  // namespace vrank::launcher
