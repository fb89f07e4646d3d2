#include "watchdog.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include <cstdio>
#include <cstdlib>
#include <future>

namespace vrank::real {
namespace {

std::atomic<double> timeout_seconds = kDefaultTimeout;
std::atomic<Watchdog*> running = nullptr;

struct Hooks {
  std::mutex mutex;
  std::list<std::function<void()>> releases;
};

Hooks& hooks() {
  static Hooks all;
  return all;
}

Seconds time_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void tell_user(const std::string& message) {
  (void)std::fputs(fmt::format("vrank: {}\n", message).c_str(), stderr);
}

/// A launcher that hears of an abort drops the output that it has not yet passed on.
void wait_until_heard() {
  constexpr int kMostBeats = 10;
  int unread = 1;
  for (int beat = 0; beat < kMostBeats && unread > 0; ++beat) {
    if (ioctl(STDERR_FILENO, FIONREAD, &unread) != 0) unread = 0;
    std::this_thread::sleep_for(kBeat);
  }
}

/// For calls into a library that may be stuck.
void try_for_a_second(std::function<void()> call) {
  std::packaged_task<void()> task(std::move(call));
  const std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  done.wait_for(std::chrono::seconds(1));
}

[[noreturn]] void end_process(const Failure& failure, Contact& contact,
                              const std::atomic<HostCommunicator*>& world) {
  // From here on the main thread starts no step, and so cannot destroy the world.
  activity()->ending = true;
  std::this_thread::sleep_for(failure.delay);
  const bool speaks = contact.announce(failure);
  if (speaks) {
    tell_user(failure.message);
    wait_until_heard();
  }
  try_for_a_second([] {
    hooks().mutex.lock();  // for good: what has been released must not be destroyed as well
    for (const auto& release : hooks().releases) release();
  });
  activity()->presence = Presence::kLeft;
  if (!speaks) {
    // The launcher should hear of the end from the process that knows why.
    std::this_thread::sleep_for(std::chrono::seconds(1));
  } else if (HostCommunicator* library = world) {
    // Not every launcher ends a job because one process has exited.
    try_for_a_second([&] { library->abort(failure.status); });
  }
  std::_Exit(failure.status);
}

std::unique_ptr<Contact> first_contact() {
  Board* board = inherited_board();
  return board != nullptr ? make_board_contact(*board) : make_lone_contact(Seconds(timeout()));
}

}  // namespace

void set_timeout(double seconds) { timeout_seconds = seconds; }
double timeout() { return timeout_seconds; }

void abort_job(int status, const std::string& message) {
  if (Watchdog* watchdog = running) watchdog->fail({status, message});
  static std::atomic<bool> called;
  if (called.exchange(true)) Activity::halt();
  end_process({status, message}, *first_contact(), nullptr);
}

AbortHook::AbortHook(std::function<void()> release) {
  const std::scoped_lock lock(hooks().mutex);
  entry_ = hooks().releases.insert(hooks().releases.end(), std::move(release));
}

AbortHook::~AbortHook() {
  const std::scoped_lock lock(hooks().mutex);
  hooks().releases.erase(entry_);
}

Watchdog::Watchdog(int process) : process_(process), host_(host_name()), contact_(first_contact()) {
  pthread_getcpuclockid(pthread_self(), &main_clock_);
  if (Board* board = inherited_board()) activity() = &board->seats()[process];
  activity()->pid = getpid();
  activity()->presence = Presence::kPresent;
  thread_ = std::thread(&Watchdog::watch, this);
  running = this;
}

Watchdog::~Watchdog() {
  running = nullptr;
  {
    const std::scoped_lock lock(mutex_);
    leaving_ = true;
  }
  wake_.notify_one();
  thread_.join();
  activity()->presence = Presence::kLeft;
  contact_->attend(pulse());
}

void Watchdog::join(HostCommunicator& world) {
  world_ = &world;
  if (inherited_board() != nullptr || world.processes() == 1) return;
  if (auto contact = make_network_contact(world, Seconds(timeout()))) {
    const std::scoped_lock lock(mutex_);
    contact_ = std::move(contact);
  } else if (world.process() == 0) {
    tell_user(fmt::format(
        "not every rank can reach rank 0 over TCP, so a slow rank cannot be told from a lost one: "
        "any wait of {:g} s (--timeout) ends the job",
        timeout()));
  }
}

void Watchdog::fail(Failure failure) {
  {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::move(failure);
  }
  wake_.notify_one();
  Activity::halt();
}

void Watchdog::watch() {
  std::unique_lock lock(mutex_);
  while (!leaving_) {
    beat();
    if (!failure_) failure_ = contact_->attend(pulse());
    if (failure_) end_process(*failure_, *contact_, world_);
    wake_.wait_for(lock, kBeat);
  }
}

void Watchdog::beat() {
  const Seconds main_before = std::exchange(main_time_, time_on(main_clock_));
  const Seconds total_before = std::exchange(total_time_, time_on(CLOCK_PROCESS_CPUTIME_ID));
  // The main thread may sleep while its workers compute. Threads that only poll use far less.
  if (main_time_ > main_before || total_time_ - total_before > kBeat / 4) ++activity()->work;
  ++activity()->beats;
}

Pulse Watchdog::pulse() const {
  Pulse own = activity()->pulse(process_);
  own.host = host_;
  return own;
}

}  // namespace vrank::real
