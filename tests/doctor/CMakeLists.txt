if(VRANK_MPI)
  add_library(vrank_planted_mpi MODULE planted_mpi.cpp)
  target_link_libraries(vrank_planted_mpi PRIVATE MPI::MPI_CXX)
endif()
