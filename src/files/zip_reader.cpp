#include "zip_reader.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "layout.hpp"

namespace vrank::files::zip {
namespace {

// The records' signatures and fixed sizes. Field positions are those of PKWARE's APPNOTE.
constexpr std::string_view kEntryHeader = "PK\3\4";
constexpr std::string_view kDirectoryRecord = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kZip64Locator = "PK\6\7";
constexpr Index kEntryHeaderBytes = 30;
constexpr Index kDirectoryRecordBytes = 46;
constexpr Index kEndBytes = 22;
constexpr Index kZip64LocatorBytes = 20;
constexpr Index kZip64EndBytes = 56;
constexpr Index kPieceBytes = Index{256} << 10;

void check_intact(bool intact) {
  if (!intact) fail("the zip archive is damaged or truncated");
}

Index field(std::string_view record, Index at, Index bytes) {
  check_intact(at + bytes <= std::ssize(record));
  Index value = 0;
  std::memcpy(&value, &record[at], bytes);
  check_intact(value >= 0);
  return value;
}

std::string_view take_front(std::string_view& text, Index count) {
  check_intact(count <= std::ssize(text));
  const std::string_view front = text.substr(0, count);
  text.remove_prefix(count);
  return front;
}

std::string read_record(const Descriptor& archive, Index offset, Index count) {
  check_intact(count <= archive.status().st_size - offset);
  return archive.read_text(offset, count);
}

std::string read_directory(const Descriptor& archive) {
  constexpr Index kMaxCommentBytes = 0xFFFF;
  const Index size = archive.status().st_size;
  const Index tail_size = std::min(size, kZip64LocatorBytes + kEndBytes + kMaxCommentBytes);
  const std::string tail = archive.read_text(size - tail_size, tail_size);
  const auto at = static_cast<Index>(tail.rfind(kEnd, tail_size - kEndBytes));
  check_intact(at >= 0 && at + kEndBytes <= tail_size);
  Index directory_size = field(tail, at + 12, 4);
  Index directory_offset = field(tail, at + 16, 4);
  if (const Index locator = at - kZip64LocatorBytes;
      locator >= 0 && std::string_view(tail).substr(locator).starts_with(kZip64Locator)) {
    const std::string end = read_record(archive, field(tail, locator + 8, 8), kZip64EndBytes);
    directory_size = field(end, 40, 8);
    directory_offset = field(end, 48, 8);
  }
  if (directory_size > kMaxIndexBytes) fail("the zip directory is over {} bytes", kMaxIndexBytes);
  return read_record(archive, directory_offset, directory_size);
}

/// A 32-bit field of all ones has its real value among the record's extra fields.
void apply_zip64(std::string_view extras, Entry& entry) {
  constexpr Index kZip64Tag = 1;
  while (extras.size() >= 4) {
    const std::string_view head = take_front(extras, 4);
    std::string_view values = take_front(extras, field(head, 2, 2));
    if (field(head, 0, 2) != kZip64Tag) continue;
    for (Index* value : {&entry.size, &entry.stored_size, &entry.header_offset}) {
      if (*value == Index{0xFFFFFFFF}) *value = field(take_front(values, 8), 0, 8);
    }
  }
}

/// Yields the bytes of a raw deflate stream in order.
class Inflater {
 public:
  Inflater(const Descriptor& archive, Range stored) : archive_(&archive), unread_(stored) {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  std::string next(Index count) {
    std::string output(count, '\0');
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    while (stream_.avail_out > 0) {
      if (stream_.avail_in == 0) {
        input_ = archive_->read_text(unread_.begin, std::min(unread_.size(), kPieceBytes));
        unread_.begin += std::ssize(input_);
        stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
        stream_.avail_in = input_.size();
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      check_intact(status == Z_OK || (status == Z_STREAM_END && stream_.avail_out == 0));
    }
    return output;
  }

 private:
  const Descriptor* archive_;
  Range unread_;
  std::string input_;
  z_stream stream_{};
};

}  // namespace

bool matches(std::string_view start) {
  return start.starts_with(kEntryHeader) || start.starts_with(kEnd);
}

std::map<std::string, Entry> list(const Descriptor& archive) {
  const std::string directory = read_directory(archive);
  std::map<std::string, Entry> entries;
  for (std::string_view rest = directory; !rest.empty();) {
    const std::string_view record = take_front(rest, kDirectoryRecordBytes);
    check_intact(record.starts_with(kDirectoryRecord));
    const bool encrypted = field(record, 8, 2) % 2 == 1;
    const Index method = field(record, 10, 2);
    Entry& entry = entries[std::string(take_front(rest, field(record, 28, 2)))];
    entry = {.supported = !encrypted && (method == 0 || method == Z_DEFLATED),
             .compressed = method == Z_DEFLATED,
             .checksum = static_cast<std::uint32_t>(field(record, 16, 4)),
             .size = field(record, 24, 4),
             .stored_size = field(record, 20, 4),
             .header_offset = field(record, 42, 4)};
    apply_zip64(take_front(rest, field(record, 30, 2)), entry);
    take_front(rest, field(record, 32, 2));  // The comment.
  }
  return entries;
}

Index data_offset(const Descriptor& archive, const Entry& entry) {
  constexpr Index kMaxDeflateRatio = 1032;
  if (!entry.supported) {
    fail("the entry is encrypted, or compressed other than by deflate; save it with numpy.savez");
  }
  const std::string header = read_record(archive, entry.header_offset, kEntryHeaderBytes);
  check_intact(header.starts_with(kEntryHeader));
  const Index name_and_extras = field(header, 26, 2) + field(header, 28, 2);
  const Index offset = entry.header_offset + kEntryHeaderBytes + name_and_extras;
  check_intact(entry.stored_size <= archive.status().st_size - offset);
  check_intact(entry.size / (entry.compressed ? kMaxDeflateRatio : 1) <= entry.stored_size);
  return offset;
}

void extract(const Descriptor& archive, const Entry& entry, Index count,
             const std::function<void(std::string_view)>& take) {
  const Index offset = data_offset(archive, entry);
  Inflater inflater(archive, {offset, offset + entry.stored_size});
  uLong checksum = 0;
  for_each_slice({0, count}, kPieceBytes, [&](Range piece) {
    const std::string bytes = entry.compressed
                                  ? inflater.next(piece.size())
                                  : archive.read_text(offset + piece.begin, piece.size());
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    take(bytes);
  });
  check_intact(count < entry.size || checksum == entry.checksum);
}

}  // namespace vrank::files::zip
