# Links no kernels, on purpose.
vrank_library(oracle
  SOURCES causes.cpp examine.cpp format.cpp judge.cpp movement.cpp reduction.cpp sampling.cpp
          short_sums.cpp survey.cpp trend.cpp window.cpp
  PUBLIC vrank::collectives
  PRIVATE fmt::fmt)
