# minizip comes with no CMake package. An installed vrank looks for it in the same way.
find_path(MINIZIP_INCLUDE_DIR minizip/zip.h REQUIRED)
find_library(MINIZIP_LIBRARY NAMES libminizip.a minizip REQUIRED)
if(NOT TARGET vrank_minizip)
  add_library(vrank_minizip INTERFACE IMPORTED)
  target_include_directories(vrank_minizip INTERFACE ${MINIZIP_INCLUDE_DIR})
  target_link_libraries(vrank_minizip INTERFACE ${MINIZIP_LIBRARY} ZLIB::ZLIB)
endif()
