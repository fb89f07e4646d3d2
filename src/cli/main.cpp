#include <fmt/format.h>

#include <exception>
#include <new>

#include <vrank/problems/agreement.hpp>
#include <vrank/real/launch.hpp>

#include "command.hpp"

namespace vrank::cli {
namespace {

/// Sets `world` as soon as this process has joined one.
int start(std::span<const std::string> arguments, World& world) {
  const auto place = real::launched();
  if (!place) return parse(arguments)->execute({arguments});

  // A process that cannot even parse its arguments still joins, or the others would wait for it.
  std::unique_ptr<Command> command;
  std::exception_ptr failure;
  bool joins = true;
  try {
    command = parse(arguments);
    joins = command->may_be_real();
  } catch (const InputError&) {
    failure = std::current_exception();
  }
  if (!joins) return place->process == 0 ? command->execute({arguments}) : kFine;
  world = real::join_world();
  problems::together(world.get(), [&] {
    if (failure) std::rethrow_exception(failure);
  });
  return command->execute({arguments, world});
}

int main(std::span<const std::string> arguments) {
  World world;
  int status = kFine;
  try {
    status = start(arguments, world);
  } catch (const std::exception& error) {
    status = dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kBackendFailed;
    const char* message = dynamic_cast<const std::bad_alloc*>(&error) != nullptr
                              ? "out of host memory"
                              : error.what();
    if (world && dynamic_cast<const problems::Agreed*>(&error) == nullptr) {
      // The others are inside a collective, and cannot be told.
      fmt::print(stderr, "vrank: on rank {}: {}\n", world->process(), message);
      real::report_status(status);
      world->abort(status);
    }
    if (!world || world->process() == 0) fmt::print(stderr, "vrank: {}\n", message);
  }
  if (!world) return status;
  // Process 0 knows most. Waiting for it also keeps a launcher from cutting its output short.
  return real::report_status(world->share(std::string(1, static_cast<char>(status)))[0][0]);
}

}  // namespace
}  // namespace vrank::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if printing fails
  return vrank::cli::main(std::vector<std::string>(argv + 1, argv + argc));
}
