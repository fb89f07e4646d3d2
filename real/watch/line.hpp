// TCP connections between the watchdogs of a job. They do not go through the library under test,
// which may be stuck, and may be used by one thread only.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <vrank/real/communicator.hpp>

#include <vrank/real/handle.hpp>
#include "roster.hpp"

namespace vrank::real {

struct Packet {
  Pulse pulse;
  int status = 0;  ///< if not 0, the job ends with it
  std::string text;
};

/// No call waits.
class Line {
 public:
  explicit Line(Handle socket) : socket_(std::move(socket)) {}

  void send(const Packet& packet);
  std::optional<Packet> receive();

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] bool closed() const { return !socket_; }

 private:
  void flush();

  Handle socket_;
  std::string unsent_;
  std::string unread_;
};

/// Called by all. The first process gets a line to each of the others, in order, and those get one
/// to it. If any cannot connect, none gets a line. Nothing listens once this has returned.
std::vector<Line> connect_to_first(HostCommunicator& world);

}  // namespace vrank::real
