cmake_minimum_required(VERSION 3.22)
project(vrank VERSION 0.1.0 LANGUAGES CXX)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each folder may use only those above it.
add_subdirectory(collectives)
add_subdirectory(virtual)
add_subdirectory(real)
add_subdirectory(src)

if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  include(cmake/Install.cmake)
endif()

option(VRANK_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
if(VRANK_TESTS)
  add_subdirectory(tests)
  if(VRANK_MPI)
    add_subdirectory(examples)
  endif()
endif()
