#include "command.hpp"

namespace vrank::cli {

std::unique_ptr<Command> make_launch_command() { return nullptr; }

}  // namespace vrank::cli
