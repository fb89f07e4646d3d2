#include <vrank/real/offspring.hpp>

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

namespace vrank::real {
namespace {

/// Waits for none.
bool has_children() {
  siginfo_t ignored{};
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const std::string name = entry.path().filename();
    pid_t process = 0;
    if (std::from_chars(name.data(), name.data() + name.size(), process).ec != std::errc())
      continue;
    // "PID (NAME) STATE PARENT", where the name may hold anything.
    std::string status;
    std::getline(std::ifstream(entry.path() / "stat"), status, '\0');
    const std::size_t name_end = status.rfind(')');
    if (name_end != std::string::npos)
      children.emplace(std::stoi(status.substr(name_end + 3)), process);
  }
  return children;
}

}  // namespace

Offspring::Offspring() {
  const std::vector<pid_t> earlier = list();
  strangers_ = {earlier.begin(), earlier.end()};
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Offspring::~Offspring() {
  // One that is stuck in a driver cannot be killed, and must not keep this process.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  for (std::vector<pid_t> left = list();
       !left.empty() && std::chrono::steady_clock::now() < deadline; left = list()) {
    for (const pid_t process : left) kill(process, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    for (const pid_t process : left) waitpid(process, nullptr, WNOHANG);
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

void Offspring::signal(int number, const std::set<pid_t>& spared) const {
  for (const pid_t process : list()) {
    if (!spared.contains(process)) kill(process, number);
  }
}

std::vector<pid_t> Offspring::list() const {
  if (!has_children()) return {};
  const std::multimap<pid_t, pid_t> children = children_by_parent();
  std::vector<pid_t> found = {getpid()};
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (auto [child, end] = children.equal_range(found[i]); child != end; ++child) {
      if (!strangers_.contains(child->second)) found.push_back(child->second);
    }
  }
  return {found.begin() + 1, found.end()};
}

bool has_died(pid_t process) {
  return access(fmt::format("/proc/{}/exe", process).c_str(), F_OK) != 0 && errno != EACCES;
}

}  // namespace vrank::real
