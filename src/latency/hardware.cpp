#include <vrank/latency/hardware.hpp>

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include <vrank/real/process.hpp>

namespace vrank::latency {
namespace {

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "";
}

/// The cores' worth of time that a container allows; as good as none without a limit.
int core_quota() {
  Index quota = 0;
  Index period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  return static_cast<int>(quota > 0 && period > 0 ? ceil_div(quota, period) : CPU_SETSIZE);
}

struct Place {
  std::array<char, 256> host;
  cpu_set_t cores;
  int local_process;
  int local_processes;
};

Place own_place(const real::HostCommunicator* world) {
  Place place = {.local_process = world != nullptr ? world->local_process() : 0,
                 .local_processes = world != nullptr ? world->local_processes() : 1};
  real::host_name().copy(place.host.data(), place.host.size() - 1);
  // This fails on a host with more cores than the set holds.
  if (sched_getaffinity(0, sizeof(place.cores), &place.cores) != 0)
    std::memset(&place.cores, 0xFF, sizeof(place.cores));
  return place;
}

}  // namespace

Hardware describe_hardware(const problems::Backend& backend) {
  real::HostCommunicator* world = backend.world();
  Hardware hardware = {.tool = "vrank " VRANK_VERSION,
                       .cpu = cpu_name(),
                       .processes = backend.processes(),
                       .nodes = 0,
                       .shared_gpu = backend.shares_gpu()};
  if (backend.kind().on_gpu) {
    const packed::GpuInfo gpu = packed::describe_gpu();
    hardware.gpu = gpu.name;
    hardware.cuda_runtime = gpu.runtime;
    hardware.cuda_driver = gpu.driver;
  }
  if (world != nullptr) hardware.library = backend.all()->team().library().version();

  // A launcher may bind each process to some cores, and several to the same ones.
  const Place own = own_place(world);
  cpu_set_t of_host = own.cores;
  int on_own_cores = 0;
  for (const Place& other : join_values(world, std::vector{own})) {
    if (other.local_process == 0) ++hardware.nodes;
    if (other.local_processes != own.local_processes) hardware.even = false;
    if (other.host != own.host) continue;
    cpu_set_t both;
    CPU_OR(&both, &own.cores, &other.cores);
    CPU_OR(&of_host, &of_host, &other.cores);
    if (CPU_EQUAL(&both, &own.cores)) ++on_own_cores;
  }
  hardware.cores = std::min(CPU_COUNT(&of_host), core_quota());
  const bool crowded = own.local_processes > hardware.cores ||
                       std::min(on_own_cores, own.local_processes) > CPU_COUNT(&own.cores);
  hardware.oversubscribed = std::ranges::max(join_values(world, std::vector<int>{crowded})) != 0;
  return hardware;
}

}  // namespace vrank::latency
