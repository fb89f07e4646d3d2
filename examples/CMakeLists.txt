# own_communicator is also a project of its own, for an installed vrank.
foreach(example gelu_sum own_communicator)
  add_executable(${example} ${example}/${example}.cpp)
  target_link_libraries(${example} PRIVATE vrank::mpi)
endforeach()
