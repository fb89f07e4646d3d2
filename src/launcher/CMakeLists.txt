vrank_library(launcher
  SOURCES environment.cpp launch.cpp network.cpp processes.cpp program.cpp relay.cpp supervisor.cpp
  PRIVATE vrank::real fmt::fmt)
# For the handles and the tree of processes that vrank's own jobs use.
target_include_directories(vrank_launcher PRIVATE ${PROJECT_SOURCE_DIR}/real)
