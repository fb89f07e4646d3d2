#include <vrank/files/text_file.hpp>

#include <iconv.h>

#include <array>
#include <cstdio>
#include <memory>

#include "failure.hpp"
#include "pending_file.hpp"

namespace vrank::files {
namespace {

/// As PowerShell's `>` saves text.
std::string from_utf16(std::string text) {
  const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open("UTF-8", "UTF-16"),
                                                          iconv_close);
  std::string converted(2 * text.size(), '\0');
  char* from = text.data();
  char* to = converted.data();
  std::size_t unread = text.size();
  std::size_t room = converted.size();
  iconv(converter.get(), &from, &unread, &to, &room);
  if (unread > 0) fail("this starts as UTF-16, but breaks off at byte {}", text.size() - unread);
  converted.resize(converted.size() - room);
  return converted;
}

}  // namespace

std::string read_text(const std::string& path, Index most_bytes) {
  return concerning(path, [&] {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                               std::fclose);
    if (!file) fail_with_errno("open the file");
    std::string text;
    std::array<char, std::size_t{1} << 16> piece{};
    while (const std::size_t got = std::fread(piece.data(), 1, piece.size(), file.get())) {
      text.append(piece.data(), got);
      if (std::ssize(text) > most_bytes) fail("this is over the limit of {} bytes", most_bytes);
    }
    if (std::ferror(file.get()) != 0) {
      if (errno == EISDIR) fail("this is a directory; name the files in it");
      fail_with_errno("read");
    }
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return from_utf16(text);
    return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
  });
}

void check_text_writable(const std::string& path) {
  concerning(path, [&] { writable_target(path); });
}

void write_text(const std::string& path, std::string_view text) {
  concerning(path, [&] {
    PendingFile pending(writable_target(path));
    pending.file().write(0, std::as_bytes(std::span(text)));
    pending.commit();
  });
}

}  // namespace vrank::files
