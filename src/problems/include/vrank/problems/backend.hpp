// The places where a problem can run.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <vrank/packed/engine.hpp>
#include <vrank/real/team.hpp>

namespace vrank::problems {

struct BackendKind {
  std::string_view name;
  bool on_gpu = false;
  /// Throws a BackendError that says why the backend cannot be used.
  void (*require)() = nullptr;
  /// Real backends only: makes the library over a group of processes, or none if that is MPI.
  std::unique_ptr<real::Communicator> (*connect)(real::HostCommunicator&,
                                                 packed::Engine&) = nullptr;

  /// What to do if it was not built, cannot be loaded, or fails to start.
  struct Advice {
    const char* to_build = "";
    const char* to_load = "";
    const char* to_start = "";
  } advice = {};

  [[nodiscard]] bool is_real() const { return connect != nullptr; }

  /// Why it cannot be used, if it cannot.
  [[nodiscard]] std::optional<std::string> absence() const;
};

/// cpu, cuda, mpi and nccl. Each comes after those that it needs.
std::span<const BackendKind> backend_kinds();

/// Throws an InputError that lists the names.
const BackendKind& find_backend(std::string_view name);

/// Some of a job's processes, which run collectives together.
class Group {
 public:
  Group(const BackendKind& kind, packed::Engine& engine,
        std::shared_ptr<real::HostCommunicator> processes);

  [[nodiscard]] real::HostCommunicator& processes() const { return *processes_; }
  [[nodiscard]] real::Team& team() { return team_; }

 private:
  std::shared_ptr<real::HostCommunicator> processes_;
  std::unique_ptr<real::Communicator> library_;
  real::Team team_;
};

class Backend {
 public:
  /// A real backend is opened by all of `world` together. A virtual one needs no world; given one,
  /// it takes only this process's share of the host's cores and GPUs.
  explicit Backend(const BackendKind& kind,
                   std::shared_ptr<real::HostCommunicator> world = nullptr);

  [[nodiscard]] const BackendKind& kind() const { return kind_; }
  [[nodiscard]] packed::Engine& engine() const { return *engine_; }
  /// This process's share of the host's cores.
  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] bool shares_gpu() const { return shares_gpu_; }

  /// All processes; null on a virtual backend.
  [[nodiscard]] const std::shared_ptr<Group>& all() const { return all_; }
  [[nodiscard]] real::HostCommunicator* world() const {
    return all_ ? &all_->processes() : nullptr;
  }

  /// Those of one colour. Called by all.
  [[nodiscard]] std::shared_ptr<Group> split(int colour) const;

  [[nodiscard]] int process() const { return all_ ? all_->processes().process() : 0; }
  [[nodiscard]] int processes() const { return all_ ? all_->processes().processes() : 1; }

 private:
  const BackendKind& kind_;
  int threads_;
  std::unique_ptr<packed::Engine> engine_;
  bool shares_gpu_ = false;
  std::shared_ptr<Group> all_;
};

}  // namespace vrank::problems
