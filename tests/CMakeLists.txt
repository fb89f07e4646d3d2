find_package(GTest REQUIRED)

add_library(vrank_test_support STATIC support/trial.cpp)
target_link_libraries(vrank_test_support PUBLIC vrank::packed vrank::oracle GTest::gtest fmt::fmt)

add_executable(vrank_tests
  collectives/floats_test.cpp collectives/pattern_test.cpp
  files/rank_order_test.cpp files/tensor_file_test.cpp files/writer_test.cpp
  latency/bench_test.cpp
  oracle/judge_test.cpp
  real/roster_test.cpp
  virtual/collective_test.cpp virtual/defined_answer_test.cpp virtual/importance_test.cpp
  $<$<BOOL:${VRANK_CUDA}>:virtual/cuda_stream_test.cpp>)
target_link_libraries(vrank_tests PRIVATE
  vrank_test_support vrank::files vrank::latency vrank::real vrank_minizip GTest::gmock GTest::gtest_main)

if(VRANK_MPI)
  add_executable(vrank_team_tests real/main.cpp real/team_test.cpp)
  target_link_libraries(vrank_team_tests PRIVATE vrank_test_support vrank::mpi vrank::problems)

  add_library(vrank_faults MODULE real/faults.cpp)
  add_executable(vrank_bare_allreduce real/bare_allreduce.cpp)
  target_link_libraries(vrank_faults PRIVATE MPI::MPI_CXX)
  target_link_libraries(vrank_bare_allreduce PRIVATE MPI::MPI_CXX)
endif()

add_subdirectory(diagnosis)
add_subdirectory(doctor)
add_subdirectory(fuzz)
add_subdirectory(launcher)

if(VRANK_MPI)
  include(real/mpich.cmake)
endif()
