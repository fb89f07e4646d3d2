// Passes on the ranks' output in whole, labelled lines. It never waits, so that a slow reader holds
// up the ranks but not the answer to a signal.
#pragma once

#include <poll.h>

#include <deque>
#include <span>
#include <string>
#include <vector>

#include <vrank/real/handle.hpp>

namespace vrank::launcher {

class Relay {
 public:
  /// The writing end of a new pipe, whose lines go to this process's descriptor `to`.
  real::Handle add(std::string label, int to);

  /// A line of vrank's own, after all that the ranks have written so far.
  void say(const std::string& message);

  /// What to wait for, and then what to do about it.
  [[nodiscard]] std::vector<pollfd> interests() const;
  void serve(std::span<const pollfd> events);

  /// Shows a terminal the lines that have no end yet, such as prompts.
  void show_prompts();

  /// Takes the rest of the output, when its writers are gone.
  void finish();

  [[nodiscard]] bool all_written() const { return queue_.empty(); }

  /// Why the output could not be written; empty if it could.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  struct Source {
    real::Handle pipe;
    std::string label;
    int to = 0;
    std::string rest;  ///< read, but not passed on
  };
  struct Chunk {
    int to = 0;
    std::string text;
  };
  /// The last line of standard output or error.
  struct Line {
    const Source* owner = nullptr;
    char last = '\n';
  };

  void read_from(Source& source);
  void pass_on(Source& source, std::size_t bytes);
  void enqueue(int to, std::string_view text);
  void write_some();
  Line& line_of(int to) { return to == STDOUT_FILENO ? out_ : err_; }

  std::deque<Source> sources_;
  std::deque<Chunk> queue_;
  Line out_;
  Line err_;
  std::string failure_;
};

}  // namespace vrank::launcher
