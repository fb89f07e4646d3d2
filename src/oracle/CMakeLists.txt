# Links no kernels, on purpose.
vrank_library(oracle
  SOURCES format.cpp judge.cpp movement.cpp reduction.cpp sampling.cpp
  PUBLIC vrank::collectives
  PRIVATE fmt::fmt)
