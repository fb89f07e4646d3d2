// Collectives between real processes, each of which holds one rank or a block of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <vrank/packed/collective.hpp>
#include <vrank/packed/importance.hpp>
#include <vrank/real/communicator.hpp>

namespace vrank::real {

enum class Route : std::uint8_t {
  kLibrary,  ///< the library's own collective does the arithmetic
  kOrdered,  ///< the library moves the data, and vrank's kernels do the arithmetic
};

constexpr std::string_view name_of(Route route) {
  return route == Route::kLibrary ? "library" : "ordered";
}

inline constexpr std::string_view kNeedsProcessARank = "it needs one process for each rank";

/// Which ranks each process holds. Blocks are made of whole subtrees of one size, so that a process
/// can fold its own before it sends them.
class RankBlocks {
 public:
  /// Throws an InputError if there are more processes than ranks.
  RankBlocks(Index ranks, int processes);

  [[nodiscard]] Index subtree_ranks() const { return subtree_ranks_; }
  [[nodiscard]] const Partition& subtrees() const { return subtrees_; }

  [[nodiscard]] Range operator[](int process) const {
    const Range own = subtrees_[process];
    return {own.begin * subtree_ranks_, lesser(own.end * subtree_ranks_, ranks_)};
  }
  [[nodiscard]] int process_of(Index rank) const {
    return static_cast<int>(subtrees_.part_of(rank / subtree_ranks_));
  }

 private:
  Index ranks_;
  Index subtree_ranks_;
  Partition subtrees_;
};

class Window;

/// An engine for the local steps and a library for the rest; both work on the same memory.
class Team {
 public:
  /// With `share_memory`, processes on one host meet in shared memory on the ordered route.
  Team(packed::Engine& engine, Communicator& library, bool share_memory = true);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  [[nodiscard]] Communicator& library() const { return library_; }

  /// The ranks, out of `ranks`, whose rows this process gives.
  [[nodiscard]] Range own_ranks(Index ranks) const {
    return RankBlocks(ranks, library_.processes())[library_.process()];
  }

  /// Why the route cannot do this collective, if it cannot; with `groups`, once the processes are
  /// split into that many teams.
  [[nodiscard]] std::optional<std::string> obstacle(Route route,
                                                    const packed::Collective& collective,
                                                    Index groups = 1) const;

  /// Fetches only this process's own ranks, and writes the units that those hold.
  void run(Route route, const packed::Collective& collective, Source& source, std::byte* out);

  /// `run`, planned once for many calls. The source's rows must stay where they are.
  [[nodiscard]] std::function<void()> bind(Route route, const packed::Collective& collective,
                                           Source& source, std::byte* out);

  /// Weighs this process's `part` of the samples. Every process gets the results.
  void run(Route route, const packed::Sampling& sampling, Source& source, Range part,
           std::byte* mean, std::byte* ess);

 private:
  packed::Engine& engine_;
  Communicator& library_;
  std::unique_ptr<Window> window_;
};

}  // namespace vrank::real
