// A compressed zip entry, inflated to a temporary file so that any part of it can be read.
#pragma once

#include <memory>
#include <mutex>

#include "descriptor.hpp"
#include "zip_reader.hpp"

namespace vrank::files {

class InflatedEntry {
 public:
  explicit InflatedEntry(zip::Entry entry) : entry_(entry) {}

  struct Place {
    const Descriptor* file;
    Index offset;
  };

  /// Where the inflated bytes are. The first call puts them there, and others wait for it.
  Place place(const Descriptor& archive);

 private:
  struct Scratch;
  zip::Entry entry_;
  std::mutex mutex_;
  std::shared_ptr<Scratch> scratch_;
  Index offset_ = 0;
};

}  // namespace vrank::files
