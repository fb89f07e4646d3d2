vrank_library(launcher
  SOURCES environment.cpp launch.cpp network.cpp program.cpp relay.cpp stand_in.cpp supervisor.cpp
  PRIVATE vrank::text vrank::real fmt::fmt)
