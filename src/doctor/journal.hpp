// A trial may crash the library, or hang it. The journal outlives the job, so that the next job can
// report that trial and go round it.
#pragma once

#include <array>

#include <vrank/pattern.hpp>

namespace vrank::doctor {

/// Names a trial.
struct Step {
  bool on_gpu = false;
  int trap = -1;  ///< -1 for none
  int ranks = 0;
  int trial = 0;
  Kind kind = Kind::kAllReduce;

  bool operator==(const Step&) const = default;
};

/// In memory that the job's processes share with the one that started them.
struct Journal {
  struct Fatal {
    Step step;
    std::array<char, 256> message = {};
  };

  Step current;
  Step suspect;  ///< the last job ended in it, and this one tries it first
  int fatal_count = 0;
  std::array<Fatal, 16> fatal;

  /// A trial has ended two jobs, and this is one of the same collective in the same trap.
  [[nodiscard]] bool avoids(const Step& step) const;
};

/// That of the `relaunch` above this process, or else one of its own.
Journal& journal();

}  // namespace vrank::doctor
