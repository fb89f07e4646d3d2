option(VRANK_FUZZ "Link the fuzz targets with libFuzzer; scripts/fuzz sets this" OFF)

# fuzz_target(NAME LIBRARY SOURCES...) tests parsers of LIBRARY. To fuzz, it compiles only the given
# sources, since the whole library would bring the kernels. Otherwise it is just kept compiling.
function(fuzz_target name library)
  set(target vrank_fuzz_${name})
  if(VRANK_FUZZ)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN} ${name}.cpp)
    add_executable(${target} ${sources})
    target_compile_options(${target} PRIVATE -ffunction-sections)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer LINKER:--gc-sections)
  else()
    add_library(${target} OBJECT ${name}.cpp)
  endif()
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:${library},INCLUDE_DIRECTORIES>)
  target_link_libraries(${target} PRIVATE
    vrank::files vrank::plot vrank::text fmt::fmt nlohmann_json::nlohmann_json)
endfunction()

fuzz_target(tensors vrank_files)
fuzz_target(names vrank_files)
fuzz_target(logs vrank_report src/report/*.cpp src/latency/conventions.cpp src/latency/sizes.cpp
  src/problems/catalog.cpp)
fuzz_target(orders vrank_diagnosis src/diagnosis/order*.cpp virtual/collective.cpp)
