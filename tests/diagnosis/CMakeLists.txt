target_sources(vrank_tests PRIVATE order_test.cpp replay_test.cpp)
target_link_libraries(vrank_tests PRIVATE vrank::diagnosis)

add_executable(vrank_verdict_campaign ${PROJECT_SOURCE_DIR}/scripts/verdict_campaign.cpp)
target_link_libraries(vrank_verdict_campaign PRIVATE vrank::diagnosis fmt::fmt)

if(VRANK_MPI)
  target_sources(vrank_team_tests PRIVATE learn_test.cpp)
  add_library(vrank_corruption MODULE corruption.cpp)
  target_link_libraries(vrank_corruption PRIVATE MPI::MPI_CXX)
endif()
