// An open file. All transfers name their position, so threads can share one.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include <vrank/portable.hpp>

namespace vrank::files {

class Descriptor {
 public:
  /// Takes over the result of a call such as open(), and reports its failure as one to `action`.
  Descriptor(int number, std::string_view action);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  static Descriptor for_reading(const std::string& path);

  [[nodiscard]] struct stat status() const;
  void read(Index offset, Index count, std::byte* out) const;
  [[nodiscard]] std::string read_text(Index offset, Index count) const;
  void write(Index offset, std::span<const std::byte> bytes) const;
  void set_permissions(mode_t mode) const;

  /// Network file systems may report a full disk only here.
  void close();

 private:
  int number_;
};

}  // namespace vrank::files
