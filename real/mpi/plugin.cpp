#include "plugin.hpp"

#include <vrank/real/mpi.hpp>

void vrank_join_world(std::shared_ptr<vrank::real::HostCommunicator>* world) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  const auto leave = [](vrank::real::HostCommunicator* communicator) {
    delete communicator;
    MPI_Finalize();
  };
  *world = {vrank::real::wrap_mpi(MPI_COMM_WORLD).release(), leave};
}
