add_subdirectory(../launcher launcher)
add_subdirectory(../doctor doctor)
