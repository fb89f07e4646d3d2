#include "relay.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>

#include <climits>
#include <cstring>

#include <vrank/error.hpp>

namespace vrank::real {

Relay::Relay() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "make a pipe");
  outlet_ = Handle(ends[0]);
  inlet_ = Handle(ends[1]);
}

void Relay::take() {
  std::array<char, PIPE_BUF> piece{};
  for (ssize_t got = 0; (got = read(outlet_.get(), piece.data(), piece.size())) > 0;)
    held_.append(piece.data(), got);
}

void Relay::pump(Seconds longest_wait) {
  std::array<pollfd, 2> events = {
      {{outlet_.get(), POLLIN}, {held_.empty() ? -1 : STDOUT_FILENO, POLLOUT}}};
  poll(events.data(), events.size(), static_cast<int>(longest_wait.count() * 1000));
  take();
  if (events[1].revents == 0) return;
  // A pipe that is ready takes this much without blocking.
  const std::size_t bytes = std::min<std::size_t>(held_.size() - written_, PIPE_BUF);
  const ssize_t put = write(STDOUT_FILENO, &held_[written_], bytes);
  if (put < 0 && errno != EAGAIN)
    throw InputError(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  written_ += std::max<ssize_t>(put, 0);
  if (written_ < held_.size()) return;
  held_.clear();
  written_ = 0;
}

void Relay::drain() {
  take();
  while (!held_.empty()) pump(std::chrono::seconds(1));
}

}  // namespace vrank::real
