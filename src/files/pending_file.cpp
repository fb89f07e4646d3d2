#include "pending_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <random>

#include <vrank/files/unfinished.hpp>

#include "failure.hpp"

namespace vrank::files {
namespace {

namespace fs = std::filesystem;

fs::path temporary_beside(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".vrank-{:08x}{:08x}.tmp", random(), random());
}

// The name of one unfinished file, where a signal handler can read it.
std::atomic<const PendingFile*> claimant;
std::atomic<bool> named;
std::array<char, PATH_MAX> unfinished_name;

int open_for_writing(const fs::path& path, int flags) {
  return ::open(path.c_str(), flags | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
}

}  // namespace

void discard_unfinished() noexcept {
  if (named) ::unlink(unfinished_name.data());
}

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

PendingFile::PendingFile(fs::path target)
    : target_(std::move(target)),
      name_(temporary_beside(target_)),
      file_(create(), "create the file") {
  const PendingFile* nobody = nullptr;
  if (claimant.compare_exchange_strong(nobody, this)) {
    unfinished_name[name_.native().copy(unfinished_name.data(), PATH_MAX - 1)] = '\0';
    named = true;
  }
  struct stat replaced{};
  if (::stat(target_.c_str(), &replaced) == 0) {
    file_.set_permissions(replaced.st_mode & ACCESSPERMS);
  }
}

// Not mkstemp(), which would ignore the umask.
int PendingFile::create() {
  const int nameless = open_for_writing(target_.parent_path(), O_TMPFILE);
  // Network file systems have no files without a name.
  path_ = nameless >= 0 ? fs::path(fmt::format("/proc/self/fd/{}", nameless)) : name_;
  return nameless >= 0 ? nameless : open_for_writing(name_, O_CREAT | O_EXCL);
}

PendingFile::~PendingFile() {
  ::unlink(name_.c_str());
  if (claimant != this) return;
  named = false;
  claimant = nullptr;
}

void PendingFile::commit() {
  // A link cannot replace a file, so it takes the temporary name first.
  if (path_ != name_ &&
      ::linkat(AT_FDCWD, path_.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail_with_errno("write");
  }
  file_.close();
  if (std::rename(name_.c_str(), target_.c_str()) != 0) fail_with_errno("replace the file");
}

}  // namespace vrank::files
