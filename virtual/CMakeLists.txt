vrank_library(packed
  SOURCES collective.cpp engine.cpp importance.cpp parallel.cpp reduction.cpp rounding.cpp
          cpu/copy.cpp cpu/engine.cpp cpu/fold.cpp cpu/generate.cpp cpu/memory.cpp cpu/replay.cpp cpu/scan.cpp
          cpu/tasks.cpp cpu/weigh.cpp
  PUBLIC vrank::collectives
  PRIVATE fmt::fmt OpenMP::OpenMP_CXX)

if(VRANK_CUDA)
  target_sources(vrank_packed PRIVATE
    cuda/engine.cpp cuda/plan_copy.cpp cuda/plan_fold.cpp cuda/plan_replay.cpp cuda/plan_weigh.cpp
    cuda/copy.cu cuda/generate.cu cuda/replay.cu cuda/weigh.cu cuda/weigh_any.cu)
  target_compile_definitions(vrank_packed PUBLIC VRANK_CUDA)
  target_link_libraries(vrank_packed PUBLIC CUDA::cudart_static)
else()
  target_sources(vrank_packed PRIVATE cuda/absent.cpp)
endif()

foreach(width 1 2 4 8)
  set(kernels vrank_kernels_${width})
  add_library(${kernels} OBJECT cpu/reductions.cpp $<$<BOOL:${VRANK_CUDA}>:cuda/reductions.cu>)
  target_compile_definitions(${kernels} PRIVATE VRANK_WIDTH=${width})
  target_include_directories(${kernels} PRIVATE include)
  target_link_libraries(${kernels} PRIVATE vrank::collectives)
  target_sources(vrank_packed PRIVATE $<TARGET_OBJECTS:${kernels}>)
endforeach()
