#include <vrank/real/local_settings.hpp>

#include <cstdlib>

namespace vrank::real {

std::string mpirun() {
  if (const char* chosen = std::getenv("VRANK_MPIRUN"))
    return find_program(chosen).value_or(chosen);
  // A program that was built on another machine uses the launcher of this one.
  for (const char* name : {VRANK_MPIEXEC, "mpirun", "mpiexec"}) {
    if (const auto found = find_program(name)) return *found;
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
      {"OMPI_MCA_btl_sm_segment_size", "4194304"},  // as before Open MPI 5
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

}  // namespace vrank::real
