add_library(vrank_launcher INTERFACE)
add_library(vrank::launcher ALIAS vrank_launcher)
