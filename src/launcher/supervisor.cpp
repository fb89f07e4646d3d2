#include "supervisor.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <vrank/real/process.hpp>

namespace vrank::launcher {
namespace {

constexpr int kTickMilliseconds = 100;
constexpr std::chrono::seconds kTimeToTidy(4);
constexpr std::chrono::seconds kLongestDeath(30);

auto now() { return std::chrono::steady_clock::now(); }

std::string describe_signal(int signal) {
  return fmt::format("signal {} ({})", signal, strsignal(signal));
}

}  // namespace

Supervisor::Supervisor(const Options& options, const sigset_t& signals, Relay& relay)
    : options_(options),
      relay_(relay),
      signals_(
          real::opened(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "wait for signals")) {}

int Supervisor::wait() {
  const Time start = now();
  Time last_rank_seen = start;
  bool timed_out = false;
  while (reap(-1)) {
    if (!running_.empty()) last_rank_seen = now();
    if (kill_at_) {
      if (now() >= *kill_at_ + kTimeToTidy) spared_.clear();
      if (now() >= *kill_at_) offspring_.signal(SIGKILL, spared_);
      if (now() >= *kill_at_ + kLongestDeath) {
        relay_.say("a process is still there after SIGKILL, perhaps stuck in a driver");
        break;
      }
    } else if (running_.empty()) {
      // What the ranks have left running may be about to end by itself.
      if (now() - last_rank_seen > Seconds(1)) stop(SIGTERM);
    } else if (options_.timeout && now() - start > Seconds(*options_.timeout)) {
      timed_out = true;
      stop(SIGTERM);
    } else if (!relay_.failure().empty()) {
      stop(SIGTERM);
    }
    serve();
  }
  relay_.finish();
  while (!relay_.all_written() && !((interrupted_ || timed_out) && now() > *kill_at_ + Seconds(1)))
    serve();
  if (timed_out)
    throw BackendError(fmt::format("the job was ended after --timeout {} s", *options_.timeout));
  if (status_ == 0 && !relay_.failure().empty())
    throw InputError("cannot write the job's output: " + relay_.failure());
  return status_;
}

void Supervisor::serve() {
  std::vector<pollfd> events = relay_.interests();
  events.push_back({signals_.get(), POLLIN, 0});
  if (poll(events.data(), events.size(), kTickMilliseconds) == 0) return relay_.show_prompts();
  relay_.serve(std::span(events).first(events.size() - 1));
  for (signalfd_siginfo info = {}; read(signals_.get(), &info, sizeof(info)) > 0;) handle(info);
}

void Supervisor::handle(const signalfd_siginfo& info) {
  const auto signal = static_cast<int>(info.ssi_signo);
  if (signal == SIGCHLD) {
    reap(static_cast<pid_t>(info.ssi_pid));  // of those that have ended, the first
  } else if (is_for_ranks(signal)) {
    for (const auto& [child, name] : running_) kill(child, signal);
  } else {
    const bool key = from_keyboard(signal, info.ssi_code);
    if (key && kill_at_) kill_at_ = now();
    if (!kill_at_) {
      status_ = 128 + signal;
      relay_.say("ending the job on " + describe_signal(signal));
    }
    interrupted_ = true;
    stop(key ? 0 : signal);
  }
}

bool Supervisor::reap(pid_t which) {
  int ending = 0;
  pid_t child = 0;
  while ((child = waitpid(which, &ending, WNOHANG)) > 0) {
    const auto watched = running_.extract(child);
    if (!watched || ending == 0 || kill_at_) continue;
    status_ = real::exit_status(ending);
    relay_.say(fmt::format("{} {}{}", watched.mapped(),
                           WIFSIGNALED(ending) ? "was ended by " + describe_signal(WTERMSIG(ending))
                                               : fmt::format("exited with status {}", status_),
                           running_.empty() ? "" : "; ending the others"));
    stop(SIGTERM);
  }
  return child == 0;
}

void Supervisor::stop(int signal) {
  if (kill_at_) return;
  kill_at_ = now() + Seconds(options_.grace);
  offspring_.signal(signal, spared_);
  offspring_.signal(SIGCONT);
}

}  // namespace vrank::launcher
