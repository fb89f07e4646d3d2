vrank_library(report
  SOURCES csv.cpp records.cpp text.cpp
  PUBLIC vrank::collectives
  PRIVATE vrank::files vrank::latency fmt::fmt)
