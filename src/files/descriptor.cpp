#include "descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "failure.hpp"

namespace vrank::files {

Descriptor::Descriptor(int number, std::string_view action) : number_(number) {
  if (number < 0) fail_with_errno(action);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::for_reading(const std::string& path) {
  // Without O_NONBLOCK, a named pipe would hang here before it could be refused.
  return {::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "open the file"};
}

struct stat Descriptor::status() const {
  struct stat status{};
  if (::fstat(number_, &status) != 0) fail_with_errno("examine the file");
  return status;
}

void Descriptor::read(Index offset, Index count, std::byte* out) const {
  for (Index done = 0; done < count;) {
    const Index got = TEMP_FAILURE_RETRY(::pread(number_, out + done, count - done, offset + done));
    if (got < 0) fail_with_errno("read");
    if (got == 0) fail("the file is truncated");
    done += got;
  }
}

std::string Descriptor::read_text(Index offset, Index count) const {
  std::string text(count, '\0');
  read(offset, count, reinterpret_cast<std::byte*>(text.data()));
  return text;
}

void Descriptor::write(Index offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const Index put = TEMP_FAILURE_RETRY(::pwrite(number_, bytes.data(), bytes.size(), offset));
    if (put < 0) fail_with_errno("write");
    offset += put;
    bytes = bytes.subspan(put);
  }
}

void Descriptor::set_permissions(mode_t mode) const {
  // A file system without permissions refuses this, and then there are none to keep.
  ::fchmod(number_, mode);
}

void Descriptor::close() {
  if (::close(std::exchange(number_, -1)) != 0) fail_with_errno("write");
}

}  // namespace vrank::files
