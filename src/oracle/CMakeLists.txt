# Links no kernels, on purpose.
vrank_library(oracle
  SOURCES causes.cpp examine.cpp format.cpp judge.cpp movement.cpp reduction.cpp sampling.cpp
          exact_screens.cpp rounded_screens.cpp survey.cpp trend.cpp window.cpp
  PUBLIC vrank::collectives
  PRIVATE fmt::fmt)
target_compile_options(vrank_oracle PRIVATE -fopenmp-simd)
