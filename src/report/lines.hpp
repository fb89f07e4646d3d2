// The lines of a log, as each process wrote them.
#pragma once

#include <functional>
#include <string_view>

#include <vrank/portable.hpp>

namespace vrank::report {

struct Line {
  std::string_view text;
  std::string_view writer;  ///< the launcher's label for the process, if there is one
  Index number = 0;
  bool ended = true;  ///< false if the file stops within it
};

/// Takes off colours, time stamps, and the labels of srun, mpirun, mpiexec and pdsh.
void for_each_line(std::string_view text, const std::function<void(const Line&)>& take);

}  // namespace vrank::report
