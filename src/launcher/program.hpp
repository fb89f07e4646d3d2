// What can be known about a command before it runs.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace vrank::launcher {

/// The file that a shell would run for `name`.
std::optional<std::string> find_program(const std::string& name);

/// Throws an InputError that says why `name` cannot be run.
void require_program(const std::string& name);

/// Whether the command, or a program or Python script in it, names an MPI library or mpi4py.
bool names_mpi(std::span<const std::string> command);

}  // namespace vrank::launcher
