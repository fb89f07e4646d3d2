#include "network.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <vrank/real/handle.hpp>

namespace vrank::launcher {
namespace {

constexpr const char* kGoOffline = "make a network namespace for --offline";

void write_setting(const char* path, const std::string& text) {
  const real::Handle file = real::opened(open(path, O_WRONLY | O_CLOEXEC), kGoOffline);
  real::checked(write(file.get(), text.data(), text.size()), kGoOffline);
}

}  // namespace

int free_port() {
  constexpr const char* kAction = "find a free port";
  const real::Handle probe = real::opened(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), kAction);
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  real::checked(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), kAction);
  real::checked(getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size), kAction);
  return ntohs(address.sin_port);
}

void go_offline() {
  if (unshare(CLONE_NEWNET) != 0) {
    // Without privileges it takes a user namespace too, in which the user keeps the same ids.
    const std::string user = fmt::format("{0} {0} 1", geteuid());
    const std::string group = fmt::format("{0} {0} 1", getegid());
    real::checked(unshare(CLONE_NEWUSER | CLONE_NEWNET), kGoOffline);
    write_setting("/proc/self/setgroups", "deny");
    write_setting("/proc/self/uid_map", user);
    write_setting("/proc/self/gid_map", group);
  }
  const real::Handle control =
      real::opened(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), kGoOffline);
  ifreq loopback = {.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  real::checked(ioctl(control.get(), SIOCSIFFLAGS, &loopback), kGoOffline);
}

}  // namespace vrank::launcher
