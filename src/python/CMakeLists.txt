if(NOT VRANK_PYTHON)
  return()
endif()

# The package is laid out in build/python, where it can be imported.
set(package ${PROJECT_BINARY_DIR}/python/vrank)
set(sources __init__.py __main__.py _diagnosis.py _libraries.py _types.py py.typed testing.py)
foreach(source IN LISTS sources)
  configure_file(vrank/${source} ${package}/${source} COPYONLY)
endforeach()

nanobind_add_module(vrank_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN vrank
  arguments.cpp array.cpp call.cpp collectives.cpp diagnosis.cpp layouts.cpp lease.cpp library.cpp
  module.cpp sampling.cpp scattered.cpp)
set_target_properties(vrank_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
set_source_files_properties(module.cpp PROPERTIES COMPILE_DEFINITIONS
  VRANK_VERSION="${PROJECT_VERSION}")
target_link_libraries(vrank_python PRIVATE vrank::diagnosis fmt::fmt OpenMP::OpenMP_CXX)
# Its own CUDA runtime must not get mixed up with PyTorch's.
target_link_options(vrank_python PRIVATE LINKER:--exclude-libs,ALL)

nanobind_add_stub(vrank_stub MODULE vrank._native OUTPUT ${package}/_native.pyi
  PYTHON_PATH ${PROJECT_BINARY_DIR}/python
  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_prefix.txt DEPENDS vrank_python)

if(SKBUILD)
  list(TRANSFORM sources PREPEND vrank/)
  install(FILES ${sources} ${package}/_native.pyi DESTINATION vrank)
endif()
