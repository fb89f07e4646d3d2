add_subdirectory(../launcher launcher)
