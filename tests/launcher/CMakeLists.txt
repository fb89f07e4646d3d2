# Programs that know nothing of vrank, for `vrank launch` to run.
if(VRANK_MPI)
  add_executable(vrank_mpi_program mpi_program.cpp)
  target_link_libraries(vrank_mpi_program PRIVATE MPI::MPI_CXX)
endif()

if(VRANK_MPI AND VRANK_NCCL)
  add_executable(vrank_mpi_nccl_program mpi_nccl_program.cpp)
  target_include_directories(vrank_mpi_nccl_program SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(vrank_mpi_nccl_program PRIVATE
    MPI::MPI_CXX CUDA::cudart_static ${CMAKE_DL_LIBS})
endif()
