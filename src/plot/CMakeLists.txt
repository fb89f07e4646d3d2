add_library(vrank_plot INTERFACE)
add_library(vrank::plot ALIAS vrank_plot)
