vrank_library(doctor
  SOURCES backends.cpp examine.cpp journal.cpp traps.cpp trial.cpp
  PUBLIC vrank::problems
  PRIVATE fmt::fmt ${CMAKE_DL_LIBS})

if(VRANK_MPI)
  target_sources(vrank-mpi PRIVATE c_types.cpp)
endif()
