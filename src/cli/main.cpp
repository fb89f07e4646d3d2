#include <fmt/format.h>

#include <exception>
#include <new>

#include <vrank/real/launch.hpp>

#include "view.hpp"

namespace vrank::cli {
namespace {

int execute(const Options& options, const World& world) {
  if (options.command == Command::kHelp) {
    print(options.help);
    return kFine;
  }
  const Job job(options, world);
  if (job.needs_launch()) return real::relaunch(job.processes, options.arguments);
  if (job.speaks()) print_notes(job);
  switch (options.command) {
    case Command::kRun: return run_command(job);
    case Command::kVerify: return verify_command(job);
    default: return bench_command(job);
  }
}

/// Sets `world` as soon as this process has joined one.
int start(std::span<const std::string> arguments, World& world) {
  const auto place = real::launched();
  if (!place) return execute(parse(arguments), world);

  // A process that cannot even parse its arguments still joins, or the others would wait for it.
  Options options;
  std::exception_ptr failure;
  bool joins = true;
  try {
    options = parse(arguments);
    joins = may_be_real(options);
  } catch (const InputError&) {
    failure = std::current_exception();
  }
  if (!joins) return place->process == 0 ? execute(options, world) : kFine;
  world = real::join_world();
  problems::together(world.get(), [&] {
    if (failure) std::rethrow_exception(failure);
  });
  return execute(options, world);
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
