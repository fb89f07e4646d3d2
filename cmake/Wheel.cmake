# The binaries of a wheel, which all lie in the package's folder.
set(binaries vrank vrank_python)
if(VRANK_MPI)
  list(APPEND binaries vrank-mpi)
endif()
set_target_properties(${binaries} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${binaries} DESTINATION vrank)

# Few machines have fmt, and fewer this version of it.
get_target_property(fmt_kind fmt::fmt TYPE)
if(fmt_kind STREQUAL SHARED_LIBRARY)
  install(FILES $<TARGET_FILE:fmt::fmt> RENAME $<TARGET_SONAME_FILE_NAME:fmt::fmt> DESTINATION vrank)
endif()
