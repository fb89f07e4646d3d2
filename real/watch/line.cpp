#include "line.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <random>
#include <sstream>
#include <thread>

namespace vrank::real {
namespace {

constexpr std::size_t kLongestText = std::size_t{1} << 16;
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

struct Header {
  Pulse pulse;
  int status;
  std::uint32_t text_bytes;
};

Handle open_socket() {
  Handle made(socket(AF_INET, SOCK_STREAM | kSocketFlags, 0));
  const int on = 1;
  setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return made;
}

/// Tries `done` for as long as a connection may take: one lost packet, and then some.
template <class Done>
void keep_trying(Done done) {
  constexpr Seconds kPatience{3};
  WakingClock clock;
  for (Seconds waited{}; !done() && waited < kPatience; waited += clock.lap())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::vector<in_addr_t> outward_addresses() {
  std::vector<in_addr_t> addresses;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const bool outward = (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    if (outward && entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET)
      addresses.push_back(reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr);
  }
  freeifaddrs(first);
  return addresses;
}

/// Both sides open with a password, which the others get through the job's own library.
class Listener {
 public:
  explicit Listener(bool one_host) {
    std::random_device random;
    password_ = fmt::format("{:x}{:x}{:x}{:x}", random(), random(), random(), random());
    sockaddr_in address = {.sin_family = AF_INET,
                           .sin_addr = {htonl(one_host ? INADDR_LOOPBACK : INADDR_ANY)}};
    auto* plain = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    if (bind(socket_.get(), plain, size) != 0 || listen(socket_.get(), SOMAXCONN) != 0 ||
        getsockname(socket_.get(), plain, &size) != 0) {
      return;
    }
    invitation_ = fmt::format("{} {}", password_, address.sin_port);
    for (const in_addr_t own : one_host ? std::vector{htonl(INADDR_LOOPBACK)} : outward_addresses())
      invitation_ += fmt::format(" {}", own);
  }

  [[nodiscard]] const std::string& invitation() const { return invitation_; }

  /// The lines of processes 1 and up; none unless all of them call.
  std::vector<Line> admit(int processes) {
    // A large job has more processes than the usual soft limit allows files.
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = std::min(files.rlim_max, files.rlim_cur + rlim_t{4} * processes);
    setrlimit(RLIMIT_NOFILE, &files);

    std::vector<Line> callers;
    std::map<int, Line> known;
    const auto greeted = [&](Line& line) {
      const auto hello = line.receive();
      if (!hello) return line.closed();
      const int process = hello->pulse.process;
      if (hello->text == password_ && process > 0 && process < processes &&
          !known.contains(process)) {
        line.send({.text = password_});
        known.emplace(process, std::move(line));
      }
      return true;
    };
    keep_trying([&] {
      while (Handle caller{accept4(socket_.get(), nullptr, nullptr, kSocketFlags)})
        callers.emplace_back(std::move(caller));
      std::erase_if(callers, greeted);
      return std::ssize(known) == processes - 1;
    });
    std::vector<Line> lines;
    if (std::ssize(known) < processes - 1) return lines;
    for (auto& [process, line] : known) lines.push_back(std::move(line));
    return lines;
  }

 private:
  Handle socket_ = open_socket();
  std::string password_;
  std::string invitation_;
};

/// Calls all the addresses of the first process's host at once: some may be out of reach.
std::vector<Line> follow(const std::string& invitation, int process) {
  std::istringstream words(invitation);
  std::string password;
  sockaddr_in address = {.sin_family = AF_INET};
  words >> password >> address.sin_port;
  std::vector<Line> tries;
  while (words >> address.sin_addr.s_addr) {
    Handle socket = open_socket();
    if (connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0 ||
        errno == EINPROGRESS) {
      tries.emplace_back(std::move(socket)).send({.pulse = {process}, .text = password});
    }
  }
  std::vector<Line> lines;
  keep_trying([&] {
    for (Line& line : tries) {
      const auto answer = line.receive();
      if (!answer || answer->text != password) continue;
      lines.push_back(std::move(line));
      return true;
    }
    return std::ranges::all_of(tries, &Line::closed);
  });
  return lines;
}

}  // namespace

void Line::send(const Packet& packet) {
  const std::string_view text = std::string_view(packet.text).substr(0, kLongestText);
  const Header header = {packet.pulse, packet.status, static_cast<std::uint32_t>(text.size())};
  unsent_.append(reinterpret_cast<const char*>(&header), sizeof(header)).append(text);
  flush();
}

void Line::flush() {
  if (unsent_.empty()) return;
  // A failure shows in `receive`, after all that the other side has sent.
  const auto sent = ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (sent > 0) unsent_.erase(0, sent);
}

std::optional<Packet> Line::receive() {
  flush();
  while (socket_) {
    if (unread_.size() >= sizeof(Header)) {
      Header header{};
      std::memcpy(&header, unread_.data(), sizeof(header));
      if (header.text_bytes > kLongestText) break;
      if (unread_.size() >= sizeof(header) + header.text_bytes) {
        Packet packet = {header.pulse, header.status,
                         unread_.substr(sizeof(header), header.text_bytes)};
        unread_.erase(0, sizeof(header) + header.text_bytes);
        return packet;
      }
    }
    std::array<char, 1024> piece{};
    const auto got = recv(socket_.get(), piece.data(), piece.size(), 0);
    if (got < 0 && errno == EAGAIN) return std::nullopt;
    if (got <= 0) break;
    unread_.append(piece.data(), got);
  }
  socket_ = Handle();
  return std::nullopt;
}

std::vector<Line> connect_to_first(HostCommunicator& world) {
  std::vector<Line> lines;
  if (world.process() == 0) {
    Listener listener(world.local_processes() == world.processes());
    world.share(listener.invitation());
    lines = listener.admit(world.processes());
  } else {
    lines = follow(world.share("").front(), world.process());
  }
  const std::vector<std::string> failures = world.share(lines.empty() ? "failed" : "");
  if (!std::ranges::all_of(failures, &std::string::empty)) lines.clear();
  return lines;
}

}  // namespace vrank::real
