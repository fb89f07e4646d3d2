vrank_library(collectives
  SOURCES dtype.cpp importance.cpp instruction_set.cpp mesh.cpp order.cpp partition.cpp pattern.cpp rows.cpp schedule.cpp tensor.cpp
  PRIVATE fmt::fmt)
target_compile_features(vrank_collectives PUBLIC cxx_std_20)
target_include_directories(vrank_collectives SYSTEM PUBLIC $<BUILD_INTERFACE:${RANDOM123_INCLUDE_DIR}>)

# Public, because an op that a user adds needs them as much as ours do. A fused multiply-add would
# change the bits; the other two change no value, and let loops with comparisons vectorise.
target_compile_options(vrank_collectives PUBLIC
  $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off -fno-trapping-math -fno-math-errno>
  $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)
