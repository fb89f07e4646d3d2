#include "journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <vrank/doctor/doctor.hpp>
#include <vrank/error.hpp>
#include <vrank/real/launch.hpp>

namespace vrank::doctor {
namespace {

constexpr const char* kVariable = "VRANK_DOCTOR_JOURNAL";

/// The file stays open and mapped until the process ends.
Journal& map(int file) {
  void* memory = ftruncate(file, sizeof(Journal)) != 0
                     ? MAP_FAILED
                     : mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) throw BackendError("the journal of trials cannot be shared");
  return *static_cast<Journal*>(memory);
}

}  // namespace

bool Journal::avoids(const Step& step) const {
  return std::any_of(fatal.begin(), fatal.begin() + fatal_count, [&](const Fatal& known) {
    return known.step.on_gpu == step.on_gpu && known.step.trap == step.trap &&
           known.step.kind == step.kind;
  });
}

Journal& journal() {
  static Journal own;
  static const char* const path = std::getenv(kVariable);
  static Journal& found = path != nullptr ? map(open(path, O_RDWR | O_CLOEXEC)) : own;
  return found;
}

int relaunch(int processes, std::span<const std::string> arguments) {
  const int file = memfd_create("vrank-journal", MFD_CLOEXEC);
  Journal& shared = map(file) = {};
  setenv(kVariable, fmt::format("/proc/{}/fd/{}", getpid(), file).c_str(), 1);
  for (std::size_t jobs = 1;; ++jobs) {
    try {
      return real::relaunch(processes, arguments);
    } catch (const BackendError& error) {
      const Step last = std::exchange(shared.current, {});
      if (last.trap < 0 || jobs > 2 * shared.fatal.size()) throw;
      fmt::print(stderr, "vrank: a trial has ended the job, which starts again: {}\n",
                 error.what());
      // Once may be chance, such as a signal from outside.
      if (std::exchange(shared.suspect, last) != last) continue;
      Journal::Fatal& fatal = shared.fatal.at(shared.fatal_count++);
      fatal.step = std::exchange(shared.suspect, {});
      std::string_view(error.what()).copy(fatal.message.data(), fatal.message.size() - 1);
    }
  }
}

}  // namespace vrank::doctor
