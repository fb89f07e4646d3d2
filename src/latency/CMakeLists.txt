vrank_library(latency SOURCES bench.cpp PUBLIC vrank::problems)
