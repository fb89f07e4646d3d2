# A project of its own, built against an installed vrank:
#
#   cmake -S examples/own_communicator -B /tmp/own -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/own
cmake_minimum_required(VERSION 3.22)
project(own_communicator LANGUAGES CXX)

find_package(vrank 0.1 REQUIRED)
add_executable(own_communicator own_communicator.cpp)
target_link_libraries(own_communicator PRIVATE vrank::mpi)
