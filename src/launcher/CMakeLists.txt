vrank_library(launcher
  SOURCES environment.cpp launch.cpp network.cpp processes.cpp program.cpp relay.cpp supervisor.cpp
  PRIVATE vrank::real fmt::fmt)
