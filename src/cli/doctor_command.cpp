#include "command.hpp"

namespace vrank::cli {

std::unique_ptr<Command> make_doctor_command() { return nullptr; }

}  // namespace vrank::cli
