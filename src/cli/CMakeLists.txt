add_executable(vrank
  bench_command.cpp job.cpp main.cpp options.cpp run_command.cpp verify_command.cpp view.cpp)
target_compile_definitions(vrank PRIVATE VRANK_VERSION="${PROJECT_VERSION}")
target_link_libraries(vrank PRIVATE
  vrank::files vrank::latency vrank::problems CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

if(VRANK_MPI)
  add_dependencies(vrank vrank-mpi)
endif()
