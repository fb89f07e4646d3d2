#include "supervisor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>
#include <map>
#include <thread>

#include <vrank/error.hpp>
#include <vrank/real/offspring.hpp>
#include <vrank/real/watchdog.hpp>

#include "../process/signals.hpp"
#include "../shared_memory.hpp"
#include "contact.hpp"
#include "relay.hpp"

namespace vrank::real {
namespace {

/// Holds back the signals that would end or suspend this process, so that the job goes first.
class HeldSignals {
 public:
  HeldSignals() {
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCHLD}) {
      previous_[number] = handle_signal(number, note);
      // As under nohup.
      if (number != SIGINT && number != SIGCHLD && previous_[number].sa_handler == SIG_IGN)
        handle_signal(number, SIG_IGN);
    }
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    for (const auto& [number, action] : previous_) sigaction(number, &action, nullptr);
  }

  /// Passes on a Ctrl-Z, and a first Ctrl-C if the job polls for it.
  static void pass_on(const Offspring& job, Interrupts& interrupts) {
    if (interrupted.exchange(false)) {
      if (interrupts.scopes == 0 && !interrupts.requested) fatal = SIGINT;
      interrupts.requested = true;
    }
    if (!suspending.exchange(false)) return;
    job.signal(SIGSTOP);
    raise_unhandled(SIGTSTP);
    handle_signal(SIGTSTP, note);
    job.signal(SIGCONT);
  }

  static inline std::atomic<int> fatal;

 private:
  static void note(int number) {
    if (number == SIGCHLD) return;  // it only cuts a wait short
    if (number == SIGTSTP) {
      suspending = true;
    } else if (number == SIGINT && !is_second_interrupt()) {
      interrupted = true;
    } else {
      fatal = number;
    }
  }

  static inline std::atomic<bool> interrupted;
  static inline std::atomic<bool> suspending;
  std::map<int, struct sigaction> previous_;
};

class Supervisor {
 public:
  Supervisor(const OwnBoard& board, Relay& relay) : board_(board), relay_(relay) {
    write_field(board_->output, path_of(relay_.inlet()));
  }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { dismiss(); }

  /// Open MPI removes its files only if mpirun ends in order. In folders of their own, they can be
  /// removed whatever happens.
  void give_folders() {
    const char* temporary = std::getenv("TMPDIR");
    give_folder(board_->folders[0], temporary != nullptr ? temporary : "/tmp",
                {"OMPI_MCA_orte_tmpdir_base", "PRTE_MCA_prte_tmpdir_base"});
    give_folder(board_->folders[1], kSharedMemoryFolder,
                {"OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_btl_sm_backing_directory",
                 kWindowFolderVariable});
  }

  void start(std::vector<std::string> command) {
    Settings environment = not_yet_set(settings_);
    environment.push_back(board_.setting());
    // What mpirun says is no result, and it would answer Ctrl-C by killing the job.
    launcher_ = spawn(std::move(command),
                      {.environment = environment,
                       .out = opened(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "start mpirun"),
                       .hears_keys = false,
                       .when_orphaned = SIGTERM});
  }

  /// Returns when the job is over, has failed, or is to be ended by a signal.
  std::optional<Failure> watch() {
    WakingClock clock;
    Seconds finished_for{};
    while (HeldSignals::fatal == 0) {
      relay_.pump(kBeat);
      HeldSignals::pass_on(offspring_, board_->interrupts);
      int ending = 0;
      const bool over = waitpid(launcher_, &ending, WNOHANG) == launcher_;
      const Seconds lap = clock.lap();
      roster_.pass(lap);
      // Read first, so that the roster knows of any death that has led to it.
      const int failure_status = board_->failure_status;
      take_pulses();
      if (failure_status != 0 && !roster_.death())
        return Failure{failure_status, board_->failure_message.data()};
      if (const auto fault = roster_.fault()) return Failure{.message = *fault};
      if (over) return outcome(ending);
      if (std::ranges::all_of(board_->seats(), has_left)) finished_for += lap;
      if (finished_for >= limit_) {
        return Failure{.message = fmt::format(
                           "the timeout of {:g} s ran out: all ranks finished, but mpirun did not",
                           limit_.count())};
      }
    }
    return std::nullopt;
  }

 private:
  static bool has_left(const Activity& seat) { return seat.presence == Presence::kLeft; }

  void give_folder(std::span<char> folder, std::string_view parent,
                   std::initializer_list<const char*> variables) {
    write_field(folder, fmt::format("{}/vrank-XXXXXX", parent));
    if (mkdtemp(folder.data()) == nullptr) return write_field(folder, "");
    for (const char* variable : variables) settings_.push_back({variable, folder.data()});
  }

  void take_pulses() {
    for (int process = 0; process < board_->processes; ++process) {
      const Activity& seat = board_->seats()[process];
      const bool gone = seat.presence == Presence::kPresent && has_died(seat.pid);
      Pulse pulse = seat.pulse(process);
      if (gone && pulse.presence == Presence::kPresent) pulse.presence = Presence::kDead;
      roster_.hear(pulse);
    }
  }

  [[nodiscard]] std::optional<Failure> outcome(int ending) const {
    if (board_->reported && (board_->status != 0 || ending == 0)) return std::nullopt;
    return Failure{.message = WIFSIGNALED(ending)
                                  ? fmt::format("mpirun was ended by signal {}", WTERMSIG(ending))
                                  : fmt::format("the job failed: mpirun exited with status {}",
                                                WEXITSTATUS(ending))};
  }

  /// Lets the processes abort their communicators and remove their files, before they are killed.
  void dismiss() const {
    const auto at_work = [](const Activity& seat) {
      return seat.presence == Presence::kPresent && !has_died(seat.pid);
    };
    std::set<pid_t> ranks;
    for (Activity& seat : board_->seats()) {
      seat.ending = true;
      if (at_work(seat)) ranks.insert(seat.pid);
    }
    if (ranks.empty()) return;
    offspring_.signal(SIGCONT);
    std::this_thread::sleep_for(kBeat);  // mpirun passes on what a crash has printed
    offspring_.signal(SIGSTOP, ranks);   // but it should not report the deaths that follow
    constexpr int kBeatsToLeave = 25;
    for (int beat = 0; beat < kBeatsToLeave && std::ranges::any_of(board_->seats(), at_work);
         ++beat)
      std::this_thread::sleep_for(kBeat);
  }

  const OwnBoard& board_;
  Relay& relay_;
  Settings settings_ = local_mpi_settings();
  Seconds limit_{timeout()};
  Roster roster_{limit_};
  Offspring offspring_;
  pid_t launcher_ = 0;
};

}  // namespace

int supervise(std::vector<std::string> command, int processes, bool is_open_mpi) {
  Relay relay;
  std::optional<Failure> failure;
  int status = 0;
  {
    // In this order, so that the processes go first, then their files, and then the handlers.
    const HeldSignals held;
    const OwnBoard board(processes);
    Supervisor supervisor(board, relay);
    if (is_open_mpi) supervisor.give_folders();
    supervisor.start(std::move(command));
    failure = supervisor.watch();
    status = board->status;
  }
  if (HeldSignals::fatal != 0) raise_unhandled(HeldSignals::fatal);
  relay.drain();
  if (!failure) return status;
  if (failure->status == 2) throw InputError(failure->message);
  throw BackendError(failure->message);
}

}  // namespace vrank::real
