add_executable(gelu_sum gelu_sum/gelu_sum.cpp)
target_link_libraries(gelu_sum PRIVATE vrank::mpi)
