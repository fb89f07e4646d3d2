#include "plugin.hpp"

#include <vrank/real/mpi.hpp>

using vrank::real::Label;
using vrank::real::Step;

void vrank_join_world(vrank::real::Activity* activity,
                      std::shared_ptr<vrank::real::HostCommunicator>* world) {
  vrank::real::activity() = activity;
  {
    const Step step(Label("MPI_Init"));
    // As most programs do: at any higher thread level, Open MPI's calls take longer. Other threads
    // never call MPI.
    MPI_Init(nullptr, nullptr);
  }
  const auto leave = [](vrank::real::HostCommunicator* communicator) {
    delete communicator;
    const Step step(Label("MPI_Finalize"));
    MPI_Finalize();
  };
  *world = {vrank::real::wrap_mpi(MPI_COMM_WORLD).release(), leave};
}
