#include "zip_writer.hpp"

#include <minizip/zip.h>

#include <cstdint>
#include <utility>

#include <vrank/tensor.hpp>

#include "failure.hpp"

namespace vrank::files::zip {
namespace {

void check_written(bool ok) {
  if (!ok) fail_with_errno("write");
}

int close_archive(zipFile archive) { return zipClose(archive, nullptr); }

}  // namespace

Writer::Writer(const std::string& path)
    : handle_(zipOpen64(path.c_str(), APPEND_STATUS_CREATE), close_archive) {
  check_written(handle_ != nullptr);
}

void Writer::begin_entry(const std::string& name, Index size) {
  constexpr uLong kUtf8Name = 1U << 11U;
  zip_fileinfo info{};
  info.tmz_date.tm_year = 1980;  // A fixed date, the format's first, keeps the bytes repeatable.
  info.tmz_date.tm_mday = 1;
  const bool zip64 = std::cmp_greater_equal(size, UINT32_MAX);
  check_written(zipOpenNewFileInZip4_64(handle_.get(), name.c_str(), &info, nullptr, 0, nullptr, 0,
                                        nullptr, /*method=*/0, /*level=*/0, /*raw=*/0, 0, 0, 0,
                                        nullptr, 0, 0, kUtf8Name, zip64 ? 1 : 0) == ZIP_OK);
}

void Writer::write(std::span<const std::byte> bytes) {
  constexpr Index kMaxPiece = Index{1} << 30;  // minizip counts in 32 bits.
  for_each_slice({0, std::ssize(bytes)}, kMaxPiece, [&](Range piece) {
    check_written(zipWriteInFileInZip(handle_.get(), &bytes[piece.begin], piece.size()) == ZIP_OK);
  });
}

void Writer::end_entry() { check_written(zipCloseFileInZip(handle_.get()) == ZIP_OK); }

void Writer::close() { check_written(close_archive(handle_.release()) == ZIP_OK); }

}  // namespace vrank::files::zip
