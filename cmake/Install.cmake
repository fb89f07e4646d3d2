# `cmake --install`: the program, the libraries with their headers, and a package for find_package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The program looks for its plug-in beside itself, so bin/ has only a link to it.
set(private ${CMAKE_INSTALL_LIBEXECDIR}/vrank)
install(TARGETS vrank DESTINATION ${private})
if(VRANK_MPI)
  # An MPI outside the system's folders is the one that the plug-in must go on using.
  set_target_properties(vrank-mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS vrank-mpi DESTINATION ${private})
endif()
file(RELATIVE_PATH from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/vrank/vrank)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/install)
file(CREATE_LINK ${from_bin} ${PROJECT_BINARY_DIR}/install/vrank SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/install/vrank TYPE BIN)

get_property(libraries GLOBAL PROPERTY VRANK_LIBRARIES)
install(TARGETS ${libraries} EXPORT vrank INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(library IN LISTS libraries)
  get_target_property(folder ${library} SOURCE_DIR)
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE OPTIONAL)
endforeach()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/vrank)
install(EXPORT vrank NAMESPACE vrank:: FILE vrankTargets.cmake DESTINATION ${package})
configure_file(cmake/vrankConfig.cmake.in install/vrankConfig.cmake @ONLY)
write_basic_package_version_file(install/vrankConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/Minizip.cmake ${PROJECT_BINARY_DIR}/install/vrankConfig.cmake
              ${PROJECT_BINARY_DIR}/install/vrankConfigVersion.cmake
        DESTINATION ${package})
