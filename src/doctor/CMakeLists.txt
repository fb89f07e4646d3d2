vrank_library(doctor
  SOURCES backends.cpp examine.cpp journal.cpp traps.cpp trial.cpp
  PUBLIC vrank::problems
  PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
