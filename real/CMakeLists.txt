vrank_library(real
  SOURCES board.cpp communicator.cpp importance.cpp interrupt.cpp
          launch.cpp library_reduce.cpp local_settings.cpp move.cpp
          ordered_reduce.cpp ordered_scan.cpp team.cpp transpose.cpp window.cpp
  PUBLIC vrank::packed
  PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
set_source_files_properties(launch.cpp local_settings.cpp PROPERTIES COMPILE_DEFINITIONS
  "VRANK_MPIEXEC=\"$<$<BOOL:${VRANK_MPI}>:${MPIEXEC_EXECUTABLE}>\"")

if(VRANK_NCCL)
  target_sources(vrank_real PRIVATE nccl/api.cpp nccl/bits.cu nccl/communicator.cpp)
  target_include_directories(vrank_real SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
else()
  target_sources(vrank_real PRIVATE nccl/absent.cpp)
endif()

if(VRANK_MPI)
  vrank_library(mpi SOURCES mpi/communicator.cpp mpi/wire.cpp PUBLIC vrank::real MPI::MPI_CXX)
  add_library(vrank-mpi MODULE mpi/plugin.cpp)
  target_link_libraries(vrank-mpi PRIVATE vrank::mpi)
endif()
