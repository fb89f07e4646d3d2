// Carries a job's results to standard output. A launcher would, but it ignores a failure to write.
#pragma once

#include <string>

#include <vrank/real/handle.hpp>
#include "roster.hpp"

namespace vrank::real {

/// Its calls throw an InputError if standard output cannot be written.
class Relay {
 public:
  Relay();

  [[nodiscard]] const Handle& inlet() const { return inlet_; }

  /// Moves what can be moved. Returns early for a signal, and never waits for a slow reader.
  void pump(Seconds longest_wait);

  /// Moves the rest, however long that takes.
  void drain();

 private:
  void take();

  Handle inlet_;
  Handle outlet_;
  std::string held_;
  std::size_t written_ = 0;
};

}  // namespace vrank::real
