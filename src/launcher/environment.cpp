#include "environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace vrank::launcher {

using std::to_string;

void set_job_environment(const Layout& layout) {
  const real::Settings job = {
      {"WORLD_SIZE", to_string(layout.ranks)},
      {"ROLE_WORLD_SIZE", to_string(layout.ranks)},
      {"ROLE_NAME", "default"},
      {"MASTER_ADDR", "127.0.0.1"},
      {"MASTER_PORT", to_string(layout.port)},
      {"TORCHELASTIC_RUN_ID", "vrank-" + to_string(getpid())},
      {"TORCHELASTIC_RESTART_COUNT", "0"},
      {"TORCHELASTIC_MAX_RESTARTS", "0"},
      {"TORCHELASTIC_USE_AGENT_STORE", "False"},  // rank 0 runs the store
  };
  real::put_in_environment(job);

  real::set_defaults({
      {"NCCL_SOCKET_IFNAME", "lo"},
      {"GLOO_SOCKET_IFNAME", "lo"},
      {"TP_SOCKET_IFNAME", "lo"},
      {"TORCH_NCCL_ASYNC_ERROR_HANDLING", "1"},
      {"PYTHONUNBUFFERED", "1"},
  });
  if (layout.ranks > 1) real::set_defaults({{"OMP_NUM_THREADS", "1"}});
  if (!layout.mpi) return;
  // Unlike vrank's own jobs, a user's needs mpirun to name a failed rank, and any kind of window.
  real::set_defaults({{"OMPI_MCA_orte_execute_quiet", "0"}, {"OMPI_MCA_osc", "^ucx"}});
  real::set_defaults(real::local_mpi_settings());
}

real::Settings rank_environment(const Layout& layout, int rank) {
  // Programs take the local rank as the number of their GPU. So ranks that share GPUs are told that
  // they are on several hosts, each with as many ranks as there are GPUs.
  const int per_host = layout.shares_gpus() ? layout.gpus : layout.ranks;
  const int host = rank / per_host;
  const std::string local_rank = to_string(rank % per_host);
  real::Settings settings = {
      {"RANK", to_string(rank)},
      {"ROLE_RANK", to_string(rank)},
      {"LOCAL_RANK", local_rank},
      {"LOCAL_WORLD_SIZE", to_string(std::min(per_host, layout.ranks - host * per_host))},
      {"GROUP_RANK", to_string(host)},
      {"GROUP_WORLD_SIZE", to_string((layout.ranks + per_host - 1) / per_host)},
  };
  if (!layout.shares_gpus()) return settings;

  real::Settings defaults = real::shared_gpu_settings(rank);
  if (layout.mpi) {
    settings.push_back({"OMPI_COMM_WORLD_LOCAL_RANK", local_rank});
    defaults.push_back({"NCCL_TESTS_DEVICE", local_rank});
  }
  std::ranges::move(real::not_yet_set(defaults), std::back_inserter(settings));
  return settings;
}

}  // namespace vrank::launcher
