# The target `mpich` fills build/mpich with the same program, but with its plug-in and the tests' MPI
# programs built for MPICH. scripts/test-mpich runs the tests on that folder.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(MPICH QUIET IMPORTED_TARGET mpich)
endif()
if(NOT MPICH_FOUND)
  return()
endif()

set(folder ${PROJECT_BINARY_DIR}/mpich)
add_custom_target(mpich
  COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:vrank> ${folder}
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:vrank_tests> ${folder}/vrank_tests)

function(clone_for_mpich target)
  foreach(property TYPE SOURCES SOURCE_DIR LINK_LIBRARIES)
    get_target_property(${property} ${target} ${property})
  endforeach()
  if(NOT LINK_LIBRARIES MATCHES "MPI::MPI_CXX|vrank::mpi" OR LINK_LIBRARIES MATCHES "CUDA::")
    return()
  endif()
  list(TRANSFORM SOURCES PREPEND ${SOURCE_DIR}/ REGEX "^[^/$]")
  list(TRANSFORM LINK_LIBRARIES REPLACE "^MPI::MPI_CXX$" PkgConfig::MPICH)
  list(TRANSFORM LINK_LIBRARIES REPLACE "^vrank::mpi$" mpich_vrank_mpi)
  list(FILTER LINK_LIBRARIES EXCLUDE REGEX "^::@")
  set(clone mpich_${target})
  if(TYPE STREQUAL EXECUTABLE)
    add_executable(${clone} EXCLUDE_FROM_ALL ${SOURCES})
  else()
    string(REPLACE _LIBRARY "" kind ${TYPE})
    add_library(${clone} ${kind} EXCLUDE_FROM_ALL ${SOURCES})
  endif()
  target_link_libraries(${clone} PUBLIC ${LINK_LIBRARIES})
  target_compile_definitions(${clone} PRIVATE MPICH_SKIP_MPICXX)
  set_target_properties(${clone} PROPERTIES OUTPUT_NAME ${target} EXPORT_COMPILE_COMMANDS OFF
    RUNTIME_OUTPUT_DIRECTORY ${folder} LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_dependencies(mpich ${clone})
endfunction()

function(clone_all_for_mpich directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  get_directory_property(below DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(target IN LISTS targets)
    clone_for_mpich(${target})
  endforeach()
  foreach(next IN LISTS below)
    clone_all_for_mpich(${next})
  endforeach()
endfunction()

clone_all_for_mpich(${PROJECT_SOURCE_DIR}/real)
clone_all_for_mpich(${CMAKE_CURRENT_SOURCE_DIR})
