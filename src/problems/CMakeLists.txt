vrank_library(problems
  SOURCES agreement.cpp backend.cpp catalog.cpp collective_check.cpp collective_execution.cpp
          collective_problem.cpp dumps.cpp input.cpp model.cpp results.cpp run.cpp sampling_execution.cpp sampling_problem.cpp
          staged.cpp verify.cpp
  PUBLIC vrank::diagnosis
  PRIVATE vrank::files vrank::text fmt::fmt OpenMP::OpenMP_CXX)
target_include_directories(vrank_problems SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
