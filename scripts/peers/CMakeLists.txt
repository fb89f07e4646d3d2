add_library(vrank_bridge MODULE bridge.cpp)
target_link_libraries(vrank_bridge PRIVATE vrank::packed)
# Its own CUDA runtime must not get mixed up with PyTorch's.
target_link_options(vrank_bridge PRIVATE LINKER:--exclude-libs,ALL)
