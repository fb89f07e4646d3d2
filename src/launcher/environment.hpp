// The variables that tell a program about its job.
#pragma once

#include <vrank/real/local_settings.hpp>

namespace vrank::launcher {

struct Layout {
  int ranks = 1;
  int gpus = 0;
  int port = 0;
  bool mpi = false;

  [[nodiscard]] bool shares_gpus() const { return gpus > 0 && gpus < ranks; }
};

/// What is the same for all ranks, and for mpirun.
void set_job_environment(const Layout& layout);

/// What one rank gets on top of that.
real::Settings rank_environment(const Layout& layout, int rank);

}  // namespace vrank::launcher
