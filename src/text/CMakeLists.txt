vrank_library(text SOURCES text.cpp PUBLIC vrank::collectives PRIVATE fmt::fmt)
