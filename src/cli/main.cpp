#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <new>

#include <vrank/files/unfinished.hpp>
#include <vrank/problems/agreement.hpp>
#include <vrank/real/launch.hpp>
#include <vrank/real/watchdog.hpp>

#include "job.hpp"

namespace vrank::cli {
namespace {

void set_handler(int number, void (*handler)(int)) {
  if (std::signal(number, handler) == SIG_IGN) (void)std::signal(number, SIG_IGN);
}

void guard_output() {
  // A closed pipe or a limit on file size then fails the write, which says so. Ignoring these
  // signals would be passed on to other programs.
  for (const int number : {SIGPIPE, SIGXFSZ}) set_handler(number, [](int) {});
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) {
    set_handler(number, [](int caught) {
      files::discard_unfinished();
      (void)std::signal(caught, SIG_DFL);
      (void)std::raise(caught);
    });
  }
  // If one of these is closed, the next file to be opened would take its place.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// Whether the job is on a real backend. Throws if its processes were told different things.
bool agree_on_command(real::HostCommunicator& world, const std::string& name,
                      const Command& command) {
  problems::agree_on(world, {{"command", name}});
  const auto* job = dynamic_cast<const JobCommand*>(&command);
  const std::vector<std::string> kinds = world.share(command.may_be_real() ? "real" : "virtual");
  if (std::ranges::count(kinds, kinds[0]) != std::ssize(kinds))
    problems::agree_on(
        world, {{"backend", job != nullptr ? job->named_backends() : kinds[world.process()]}});
  return command.may_be_real();
}

/// Sets `world` for as long as this process is in one.
int start(std::span<const std::string> arguments, World& world) {
  const auto place = real::launched();
  // A process that cannot even parse its arguments still joins, or the others would wait for it.
  std::unique_ptr<Command> command;
  std::exception_ptr failure;
  bool joins = place.has_value();
  try {
    command = parse(arguments);
    apply_timeout();
    // So does one with a virtual backend, in case the others were given a real one.
    joins =
        joins && (command->may_be_real() ||
                  (place->processes > 1 && dynamic_cast<JobCommand*>(command.get()) != nullptr &&
                   !problems::find_backend("mpi").absence()));
  } catch (const InputError&) {
    if (!place) throw;
    failure = std::current_exception();
  }
  if (joins) {
    try {
      world = real::join_world();
    } catch (const BackendError& error) {
      real::abort_job(kBackendFailed, error.what());
    }
    problems::together(world.get(), [&] {
      if (failure) std::rethrow_exception(failure);
    });
    if (agree_on_command(*world, arguments.front(), *command))
      return command->execute({arguments, world});
    world.reset();
  }
  return !place || place->process == 0 ? command->execute({arguments}) : kFine;
}

Status report(const std::exception& error, const World& world) {
  const Status status =
      dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kBackendFailed;
  const char* message =
      dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of host memory" : error.what();
  // The others may be inside a collective, and cannot be told there.
  if (world && dynamic_cast<const problems::Agreed*>(&error) == nullptr)
    real::abort_job(status, fmt::format("on rank {}: {}", world->process(), message));
  if (!world || world->process() == 0)
    (void)std::fputs(fmt::format("vrank: {}\n", message).c_str(), stderr);
  return status;
}

int main(std::span<const std::string> arguments) {
  guard_output();
  const real::AbortHook discard(files::discard_unfinished);
  World world;
  int status = kFine;
  try {
    status = start(arguments, world);
  } catch (const std::exception& error) {
    status = report(error, world);
  }
  if (!world) return status;
  try {
    // Process 0 knows most. Waiting for it also keeps a launcher from cutting its output short.
    return real::report_status(world->share(std::string(1, static_cast<char>(status)))[0][0]);
  } catch (const std::exception& error) {
    return report(error, world);
  }
}

}  // namespace
}  // namespace vrank::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if memory runs out
  return vrank::cli::main(std::vector<std::string>(argv + 1, argv + argc));
}
