// What a measurement was made on and with. It holds no host name and nothing of the environment.
#pragma once

#include <string>

#include <vrank/problems/backend.hpp>

namespace vrank::latency {

/// The names are those on process 0's host.
struct Hardware {
  std::string tool;  ///< "vrank" and its version
  std::string cpu;
  int cores = 0;  ///< that the processes of that host may use
  std::string gpu;
  std::string cuda_runtime;
  std::string cuda_driver;
  std::string library;  ///< such as "NCCL 2.28.3"; empty for a virtual backend
  int processes = 1;
  int nodes = 1;
  bool even = true;  ///< all nodes have as many processes
  bool shared_gpu = false;
  bool oversubscribed = false;  ///< some processes have to take turns on the cores
};

/// Called by all processes of the backend.
Hardware describe_hardware(const problems::Backend& backend);

}  // namespace vrank::latency
