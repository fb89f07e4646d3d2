vrank_library(latency
  SOURCES bench.cpp conventions.cpp hardware.cpp job_clock.cpp plan.cpp sizes.cpp table.cpp timer.cpp
  PUBLIC vrank::problems
  PRIVATE vrank::text fmt::fmt OpenMP::OpenMP_CXX)
set_source_files_properties(hardware.cpp PROPERTIES COMPILE_DEFINITIONS
  VRANK_VERSION="${PROJECT_VERSION}")

if(VRANK_CUDA)
  target_sources(vrank_latency PRIVATE gpu.cu)
else()
  target_sources(vrank_latency PRIVATE gpu_absent.cpp)
endif()
