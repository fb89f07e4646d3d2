vrank_library(diagnosis
  SOURCES check.cpp drift.cpp explain.cpp judge.cpp learn.cpp order_file.cpp orders.cpp
          probe_results.cpp
  PUBLIC vrank::oracle vrank::real
  PRIVATE vrank::files fmt::fmt nlohmann_json::nlohmann_json)
