// A temporary file beside its target, which it replaces in one step or not at all. Until then it
// has no name, if the file system allows, so that not even a killed process leaves it behind.
#pragma once

#include <filesystem>

#include "descriptor.hpp"

namespace vrank::files {

/// Follows symbolic links, dangling ones too, and checks that the file there can be replaced.
std::filesystem::path writable_target(std::filesystem::path path);

class PendingFile {
 public:
  /// `target` comes from writable_target().
  explicit PendingFile(std::filesystem::path target);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  /// By which this process can open it again.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Descriptor& file() const { return file_; }
  void commit();

 private:
  int create();

  std::filesystem::path target_;
  std::filesystem::path name_;
  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace vrank::files
