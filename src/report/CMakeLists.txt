vrank_library(report
  SOURCES columns.cpp compare.cpp csv.cpp json.cpp lines.cpp log.cpp measurements.cpp names.cpp
          nccl_log.cpp nccl_run.cpp osu_log.cpp page.cpp records.cpp report.cpp series.cpp
          summary.cpp text.cpp
  PUBLIC vrank::latency
  PRIVATE vrank::text vrank::files vrank::plot fmt::fmt nlohmann_json::nlohmann_json)
