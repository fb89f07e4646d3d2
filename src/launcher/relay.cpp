#include "relay.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <climits>

namespace vrank::launcher {
namespace {

constexpr std::size_t kPipeBytes = 1 << 16;
constexpr std::size_t kLongestWholeLine = 1 << 20;
constexpr std::size_t kMostChunks = 256;

}  // namespace

real::Handle Relay::add(std::string label, int to) {
  std::array<int, 2> ends = {};
  real::checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe for a rank's output");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  sources_.push_back({real::Handle(ends[0]), std::move(label), to});
  return real::Handle(ends[1]);
}

void Relay::say(const std::string& message) {
  for (Source& source : sources_) read_from(source);
  enqueue(STDERR_FILENO, (err_.last == '\n' ? "vrank: " : "\nvrank: ") + message + '\n');
  err_ = {};
}

std::vector<pollfd> Relay::interests() const {
  std::vector<pollfd> interests = {{queue_.empty() ? -1 : queue_.front().to, POLLOUT, 0}};
  if (queue_.size() >= kMostChunks) return interests;
  for (const Source& source : sources_) interests.push_back({source.pipe.get(), POLLIN, 0});
  return interests;
}

void Relay::serve(std::span<const pollfd> events) {
  if (events[0].revents != 0) write_some();
  for (std::size_t i = 1; i < events.size(); ++i) {
    if (events[i].revents != 0) read_from(sources_[i - 1]);
  }
}

void Relay::show_prompts() {
  for (Source& source : sources_) {
    if (!source.rest.empty() && isatty(source.to) != 0) pass_on(source, source.rest.size());
  }
}

void Relay::finish() {
  for (Source& source : sources_) {
    read_from(source);
    source.pipe = real::Handle();
    pass_on(source, source.rest.size());
  }
  for (const int to : {STDOUT_FILENO, STDERR_FILENO}) {
    if (std::exchange(line_of(to), {}).last != '\n') enqueue(to, "\n");
  }
}

void Relay::read_from(Source& source) {
  std::array<char, kPipeBytes> buffer;
  const ssize_t count = read(source.pipe.get(), buffer.data(), buffer.size());
  if (count < 0) return;
  if (count == 0) source.pipe = real::Handle();
  source.rest.append(buffer.data(), count);
  const std::size_t whole = source.rest.find_last_of("\r\n") + 1;
  const bool all = count == 0 || source.rest.size() - whole > kLongestWholeLine;
  pass_on(source, all ? source.rest.size() : whole);
}

void Relay::pass_on(Source& source, std::size_t bytes) {
  if (bytes == 0) return;
  Line& line = line_of(source.to);
  std::string text;
  if (line.owner != &source && line.last != '\n') text = line.last = '\n';
  line.owner = &source;
  for (const char next : std::string_view(source.rest).substr(0, bytes)) {
    // A progress bar goes back to the start of its line, and would cover the label.
    if (line.last == '\n' || (line.last == '\r' && next != '\n')) text += source.label;
    text += line.last = next;
  }
  source.rest.erase(0, bytes);
  enqueue(source.to, text);
}

void Relay::enqueue(int to, std::string_view text) {
  // A pipe that has room at all takes PIPE_BUF bytes without waiting.
  for (std::size_t at = 0; at < text.size(); at += PIPE_BUF)
    queue_.push_back({to, std::string(text.substr(at, PIPE_BUF))});
}

void Relay::write_some() {
  Chunk& chunk = queue_.front();
  const ssize_t count = write(chunk.to, chunk.text.data(), chunk.text.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count < 0) failure_ = std::strerror(errno);
  if (count < 0 || chunk.text.erase(0, count).empty()) queue_.pop_front();
}

}  // namespace vrank::launcher
