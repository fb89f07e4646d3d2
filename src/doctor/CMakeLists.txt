add_library(vrank_doctor INTERFACE)
add_library(vrank::doctor ALIAS vrank_doctor)
