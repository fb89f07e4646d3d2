// A problem with its input, and its execution on any backend.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/diagnosis/check.hpp>
#include <vrank/diagnosis/drift.hpp>
#include <vrank/diagnosis/learn.hpp>
#include <vrank/problems/agreement.hpp>
#include <vrank/problems/backend.hpp>
#include <vrank/problems/request.hpp>

namespace vrank::problems {

/// Takes the bytes of the outputs, in their order, piece by piece.
using Sink = std::function<void(std::span<const std::byte>)>;

/// This process's part in one problem on one backend and route. All processes make each call.
class Execution {
 public:
  virtual ~Execution() = default;

  /// Poisons the result's buffer, and restores an input that a launch in place has overwritten.
  /// A new execution is in this state already.
  virtual void reset() = 0;

  /// As `reset`, and gives generated input other values. Iteration 0 has the first ones.
  virtual void vary(Index iteration) = 0;

  /// On the library route, finds the library's order if there is one to find and none was given.
  /// From then on, results are held to it.
  virtual diagnosis::Learnt learn(double /*seconds*/) { return {}; }

  /// The order that results are compared with, if any.
  [[nodiscard]] virtual const packed::Rounding* order() const { return nullptr; }

  /// Queues the collective on the backend's engine.
  virtual void launch() = 0;

  /// The library calls since the last time that this was asked.
  virtual std::vector<std::string> take_calls() = 0;

  /// Hands the results of the last launch to `sink`, on process 0.
  virtual void collect(const Sink& sink) = 0;

  /// Compares every rank's result of the last launch with the virtual one from `reference`, and
  /// both with the oracle. Every process gets the same finding.
  virtual oracle::Finding judge(packed::Engine& reference) = 0;

  /// Saves the input and the results of the last launch into a folder on process 0. Returns the
  /// arguments of a `vrank check` that comes to the same finding.
  virtual std::vector<std::string> save(const std::string& folder,
                                        const oracle::Finding& finding) = 0;

  [[nodiscard]] virtual int process_of(Index rank) const = 0;
};

struct Summary {
  std::string name;
  std::string op;  ///< empty if there is no choice of op
  Kind kind = Kind::kAllReduce;
  Index ranks = 0;
  Index group_ranks = 0;  ///< that take part in one collective: fewer than `ranks` on a mesh
  DType dtype = DType::kFloat32;
  Index input_bytes = 0;  ///< of all ranks
  Index size_bytes = 0;   ///< the size of the collective, as nccl-tests counts it
  bool generated = false;
  std::vector<std::string> files;  ///< in rank order
  std::vector<TensorInfo> outputs;
  Terms terms;
};

enum class Loading : std::uint8_t {
  kAsNeeded,  ///< a large input is read or generated piece by piece, during each launch
  kUpFront,   ///< a launch does nothing but the collective
};

struct Setup {
  real::Route route = real::Route::kOrdered;  ///< a virtual backend ignores it
  Loading loading = Loading::kAsNeeded;
  bool in_place = false;  ///< the result overwrites the input; see `Problem::runs_in_place`
  bool examines = false;  ///< `judge` looks for causes, and doubts what a wide bound lets through
};

class Problem {
 public:
  virtual ~Problem() = default;

  [[nodiscard]] virtual const Summary& summary() const = 0;

  /// Why a real backend's route cannot run this problem, if it cannot.
  [[nodiscard]] virtual std::optional<std::string> obstacle(const Backend& backend,
                                                            real::Route route) const = 0;

  /// Whether a process can give its input and take its result in one buffer.
  [[nodiscard]] virtual bool runs_in_place(const Backend& /*backend*/) const { return false; }

  /// The problem and the backend must outlive the execution.
  [[nodiscard]] virtual std::unique_ptr<Execution> prepare(const Backend& backend,
                                                           const Setup& setup) const = 0;

  /// Judges results that are in files: the whole one, or one a rank.
  [[nodiscard]] virtual diagnosis::Checked check(const std::vector<std::string>& results,
                                                 const diagnosis::CheckOptions& options) const = 0;

  /// Of one group, where the problem is a collective; else null.
  [[nodiscard]] virtual const packed::Collective* collective() const { return nullptr; }

  /// The input of the first group, in the backend's memory.
  [[nodiscard]] virtual std::unique_ptr<Source> source(const Backend& backend) const = 0;
};

/// Reads the headers of the files, and the model. Throws an InputError if anything does not fit.
std::unique_ptr<Problem> make_problem(const Request& request);

/// The four that a bare `verify` runs.
std::vector<std::string_view> named_problems();

/// A line for each problem; or for each that is, or can be, a sum or a mean whose result is one
/// row.
std::string describe_problems(bool only_sums = false);

/// "all-reduce" for "AllReduce" or "all_reduce" too. Throws an InputError that lists the problems.
std::string_view own_spelling(std::string_view problem);

/// The collective that a problem of this name comes to, if there is one.
std::optional<Kind> kind_named(std::string_view name);

}  // namespace vrank::problems
