#include "pending_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <random>

#include "failure.hpp"

namespace vrank::files {
namespace {

namespace fs = std::filesystem;

fs::path temporary_beside(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".vrank-{:08x}{:08x}.tmp", random(), random());
}

}  // namespace

fs::path writable_target(fs::path path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) fail("this is a directory");
    if (!S_ISREG(status.st_mode)) fail("this is a pipe or a device; name a regular file");
    if (::access(path.c_str(), W_OK) != 0) fail_with_errno("write");
  } else if (errno != ENOENT) {  // A loop of links ends here.
    fail_with_errno("write");
  }
  path = fs::absolute(path);
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  const std::string folder = path.parent_path();
  const std::string action = "write in " + folder;
  if (::access(folder.c_str(), W_OK | X_OK) != 0) fail_with_errno(action);
  return path;
}

// Not mkstemp(), which would ignore the umask.
PendingFile::PendingFile(fs::path target)
    : target_(std::move(target)),
      path_(temporary_beside(target_)),
      file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE),
            "create the file") {
  struct stat replaced{};
  if (::stat(target_.c_str(), &replaced) == 0) {
    file_.set_permissions(replaced.st_mode & ACCESSPERMS);
  }
}

PendingFile::~PendingFile() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

void PendingFile::commit() {
  file_.close();
  if (std::rename(path_.c_str(), target_.c_str()) != 0) fail_with_errno("replace the file");
  path_.clear();
}

}  // namespace vrank::files
