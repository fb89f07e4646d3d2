vrank_library(latency
  SOURCES bench.cpp conventions.cpp sizes.cpp
  PUBLIC vrank::problems
  PRIVATE fmt::fmt)
