add_library(vrank_report INTERFACE)
add_library(vrank::report ALIAS vrank_report)
