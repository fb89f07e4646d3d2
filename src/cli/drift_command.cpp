#include "command.hpp"

namespace vrank::cli {

std::unique_ptr<Command> make_drift_command() { return nullptr; }

}  // namespace vrank::cli
