add_executable(vrank
  job.cpp main.cpp parser.cpp print.cpp request_options.cpp view.cpp bench_output.cpp verify_output.cpp
  bench_command.cpp check_command.cpp doctor_command.cpp drift_command.cpp launch_command.cpp
  learn_command.cpp predict_command.cpp report_command.cpp run_command.cpp verify_command.cpp)
set_source_files_properties(parser.cpp PROPERTIES COMPILE_DEFINITIONS
  VRANK_VERSION="${PROJECT_VERSION}")
target_link_libraries(vrank PRIVATE
  vrank::doctor vrank::files vrank::latency vrank::launcher vrank::plot vrank::predict
  vrank::problems vrank::report vrank::text CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

if(VRANK_MPI)
  add_dependencies(vrank vrank-mpi)
endif()
