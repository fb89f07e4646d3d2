vrank_library(files
  SOURCES descriptor.cpp inflated_entry.cpp npy.cpp pending_file.cpp rank_order.cpp safetensors.cpp
          tensor_file.cpp text_file.cpp tile.cpp writer.cpp zip_reader.cpp zip_writer.cpp
  PUBLIC vrank::collectives
  PRIVATE vrank::text fmt::fmt nlohmann_json::nlohmann_json vrank_minizip)
