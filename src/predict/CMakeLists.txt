vrank_library(predict
  SOURCES
    cholesky.cpp coverage.cpp fit.cpp model.cpp parameters.cpp predict.cpp presets.cpp
    residuals.cpp samples.cpp traffic.cpp
  PUBLIC vrank::collectives vrank::report
  PRIVATE vrank::latency vrank::problems fmt::fmt)
