vrank_library(real
  SOURCES communicator.cpp importance.cpp launch.cpp library_reduce.cpp local_settings.cpp move.cpp
          ordered_reduce.cpp ordered_scan.cpp shared_memory.cpp team.cpp transpose.cpp window.cpp
          process/offspring.cpp process/process.cpp process/signals.cpp
          watch/activity.cpp watch/board.cpp watch/contact.cpp watch/interrupt.cpp watch/line.cpp
          watch/network_contact.cpp watch/relay.cpp watch/roster.cpp watch/supervisor.cpp watch/watchdog.cpp
  PUBLIC vrank::packed
  PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(launch.cpp local_settings.cpp PROPERTIES COMPILE_DEFINITIONS
  "VRANK_MPIEXEC=\"$<$<BOOL:${VRANK_MPI}>:${MPIEXEC_EXECUTABLE}>\"")

if(VRANK_NCCL)
  target_sources(vrank_real PRIVATE nccl/api.cpp nccl/bits.cu nccl/communicator.cpp
                                    nccl/monitor.cpp)
  target_include_directories(vrank_real SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
else()
  target_sources(vrank_real PRIVATE nccl/absent.cpp)
endif()

if(VRANK_MPI)
  vrank_library(mpi SOURCES mpi/communicator.cpp mpi/wire.cpp PUBLIC vrank::real MPI::MPI_CXX)
  add_library(vrank-mpi MODULE mpi/plugin.cpp mpi/c_types.cpp)
  target_link_libraries(vrank-mpi PRIVATE vrank::mpi)
endif()
