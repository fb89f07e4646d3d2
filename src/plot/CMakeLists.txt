vrank_library(plot SOURCES assets.cpp axis.cpp escape.cpp page.cpp svg.cpp PRIVATE fmt::fmt)
