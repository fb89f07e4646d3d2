// How a process's watchdog learns of faults elsewhere in the job, and makes its own known.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <vrank/real/communicator.hpp>

#include "board.hpp"
#include "roster.hpp"

namespace vrank::real {

inline constexpr Seconds kBeat{0.05};

struct Failure {
  int status = 3;
  std::string message;  ///< empty if another process tells the user
  /// Where several processes see a fault and cannot talk, the first to speak ends the others.
  Seconds delay{};
};

class Contact {
 public:
  Contact() = default;
  Contact(const Contact&) = delete;
  Contact& operator=(const Contact&) = delete;
  virtual ~Contact() = default;

  /// Called at every beat, with this process's pulse. Never waits.
  virtual std::optional<Failure> attend(const Pulse& own) = 0;

  /// Tells the rest of the job. Returns whether it falls to this process to tell the user.
  virtual bool announce(const Failure& failure) = 0;
};

/// In a job that `relaunch` has started, and watches through its board.
std::unique_ptr<Contact> make_board_contact(Board& board);

/// With no word from the others, any wait that lasts for the limit is a fault.
std::unique_ptr<Contact> make_lone_contact(Seconds limit);

/// A TCP connection from each process to the first, which then watches them all. Called by all.
/// Null on all of them if one cannot connect.
std::unique_ptr<Contact> make_network_contact(HostCommunicator& world, Seconds limit);

}  // namespace vrank::real
