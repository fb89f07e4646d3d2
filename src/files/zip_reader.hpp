// Reading zip archives, which is what .npz files are. Not through minizip: its version 1.1 ignores
// the zip64 sizes and offsets that NumPy writes from 2 GiB on.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "descriptor.hpp"

namespace vrank::files::zip {

bool matches(std::string_view start);

/// As the archive's directory lists it.
struct Entry {
  bool supported = false;
  bool compressed = false;
  std::uint32_t checksum = 0;
  Index size = 0;  // Once inflated.
  Index stored_size = 0;
  Index header_offset = 0;
};

std::map<std::string, Entry> list(const Descriptor& archive);

/// Where the entry's bytes start. Checks that they can be read and fit in the archive.
Index data_offset(const Descriptor& archive, const Entry& entry);

/// Hands the first `count` bytes of the entry to `take`, in pieces. If they are all of it, then
/// compares the checksum.
void extract(const Descriptor& archive, const Entry& entry, Index count,
             const std::function<void(std::string_view)>& take);

}  // namespace vrank::files::zip
