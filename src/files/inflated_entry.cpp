#include "inflated_entry.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "failure.hpp"

namespace vrank::files {
namespace {

constexpr std::string_view kScratchSubject = "while inflating to a temporary file (see TMPDIR)";

Descriptor nameless_file() {
  const char* folder = std::getenv("TMPDIR");
  std::string path =
      fmt::format("{}/vrank-XXXXXX", folder != nullptr && *folder != '\0' ? folder : "/tmp");
  const int number = ::mkostemp(path.data(), O_CLOEXEC);
  if (number >= 0) ::unlink(path.c_str());
  return {number, "create the file"};
}

}  // namespace

/// All live entries share one file, so that thousands of them cost one descriptor.
struct InflatedEntry::Scratch {
  Descriptor file = concerning(kScratchSubject, nameless_file);
  std::atomic<Index> end = 0;

  static std::shared_ptr<Scratch> shared() {
    static std::mutex mutex;
    static std::weak_ptr<Scratch> current;
    const std::scoped_lock lock(mutex);
    std::shared_ptr<Scratch> scratch = current.lock();
    if (!scratch) current = scratch = std::make_shared<Scratch>();
    return scratch;
  }
};

InflatedEntry::Place InflatedEntry::place(const Descriptor& archive) {
  const std::scoped_lock lock(mutex_);
  if (!scratch_) {
    std::shared_ptr<Scratch> scratch = Scratch::shared();
    offset_ = scratch->end.fetch_add(entry_.size);
    Index at = offset_;
    zip::extract(archive, entry_, entry_.size, [&](std::string_view bytes) {
      concerning(kScratchSubject,
                 [&] { scratch->file.write(at, std::as_bytes(std::span(bytes))); });
      at += std::ssize(bytes);
    });
    scratch_ = std::move(scratch);
  }
  return {&scratch_->file, offset_};
}

}  // namespace vrank::files
