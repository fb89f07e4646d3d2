#include <vrank/real/local_settings.hpp>

#include <unistd.h>

#include <cstdlib>
#include <sstream>

namespace vrank::real {
namespace {

/// Empty if there is no such program on the PATH.
std::string on_path(const std::string& name) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string place; std::getline(folders, place, ':');) {
    if (access(place.append("/").append(name).c_str(), X_OK) == 0) return place;
  }
  return "";
}

}  // namespace

std::string mpirun() {
  if (const char* chosen = std::getenv("VRANK_MPIRUN")) {
    const std::string found =
        std::string_view(chosen).find('/') == std::string::npos ? on_path(chosen) : "";
    return found.empty() ? chosen : found;
  }
  // A program that was built on another machine uses the launcher of this one.
  for (const std::string& place :
       {std::string(VRANK_MPIEXEC), on_path("mpirun"), on_path("mpiexec")}) {
    if (access(place.c_str(), X_OK) == 0) return place;
  }
  return VRANK_MPIEXEC;
}

Settings local_mpi_settings() {
  // Variables, not options: an MPI ignores those of another.
  return {
      {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
      {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "self,vader"},
      {"OMPI_MCA_osc", "sm"},
      {"OMPI_MCA_oob_tcp_if_include", "lo"},
      {"OMPI_MCA_orte_execute_quiet", "1"},
      {"OMPI_MCA_plm", "isolated"},
      {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
      {"PRTE_MCA_hwloc_default_binding_policy", "none"},
      {"HYDRA_IFACE", "lo"},
      {"UCX_TLS", "self,sm"},
      {"NCCL_SOCKET_IFNAME", "lo"},
  };
}

Settings shared_gpu_settings(int process) {
  // NCCL refuses two ranks on one GPU of one host, so each process poses as a host of its own.
  return {
      {"NCCL_HOSTID", "vrank-" + std::to_string(process)},
      {"NCCL_SOCKET_IFNAME", "lo"},
      {"NCCL_IB_DISABLE", "1"},
      {"NCCL_NET", "Socket"},
      {"NCCL_RAS_ENABLE", "0"},
  };
}

void set_defaults(const Settings& settings) {
  for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), 0);
}

}  // namespace vrank::real
