// Writing zip archives, which is what .npz files are, through minizip.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include <vrank/portable.hpp>

namespace vrank::files::zip {

/// Stores entries without compression, so that they can be read in place.
class Writer {
 public:
  explicit Writer(const std::string& path);

  void begin_entry(const std::string& name, Index size);
  void write(std::span<const std::byte> bytes);
  void end_entry();
  void close();

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace vrank::files::zip
