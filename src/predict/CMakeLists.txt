add_library(vrank_predict INTERFACE)
add_library(vrank::predict ALIAS vrank_predict)
