#include <vrank/files/tensor_file.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "descriptor.hpp"
#include "inflated_entry.hpp"
#include "npy.hpp"
#include "safetensors.hpp"
#include "tile.hpp"
#include "zip_reader.hpp"

namespace vrank::files {
namespace {

namespace fs = std::filesystem;

struct Request {
  std::string path;
  std::optional<std::string> name;
  std::optional<DType> expected;
};

/// Both parts may hold colons, so the longest start of `spec` that exists is the file.
Request split(const std::string& spec, std::optional<DType> expected) {
  for (std::size_t end = spec.size(); end != 0 && end != std::string::npos;
       end = spec.rfind(':', end - 1)) {
    std::error_code ignored;
    if (!fs::exists(spec.substr(0, end), ignored)) continue;
    if (end == spec.size()) break;
    return {spec.substr(0, end), spec.substr(end + 1), expected};
  }
  return {spec, std::nullopt, expected};
}

[[noreturn]] void refuse_pickle() {
  fail(
      "this is a PyTorch file or another pickle, and pickles are never loaded; convert it, as in "
      "safetensors.torch.save_file({{'x': torch.load(f)}}, f + '.safetensors')");
}

[[noreturn]] void refuse_unknown(std::string_view start) {
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) refuse_pickle();
  if (npy::kMagic.starts_with(start)) fail("the file is truncated");
  const bool utf16 = start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
  if (utf16 || std::ranges::all_of(start, [](unsigned char c) { return c >= '\t'; })) {
    fail(
        "this is text, not a .npy, .npz or .safetensors file; convert it, as in "
        "numpy.save('x.npy', numpy.loadtxt(f{}))",
        start.find(',') != std::string_view::npos ? ", delimiter=','" : "");
  }
  if (start.starts_with("\x1f\x8b")) fail("this is compressed with gzip; unpack it with gunzip");
  fail(
      "this is not a .npy, .npz or .safetensors file; if it holds bare elements, convert it, as in "
      "numpy.save('x.npy', numpy.fromfile(f, 'float32'))");
}

template <class Entry>
const auto& choose(const std::map<std::string, Entry>& entries,
                   const std::optional<std::string>& name) {
  constexpr std::size_t kMaxListed = 50;
  if (entries.empty()) fail("the file holds no tensors");
  if (!name && entries.size() == 1) return *entries.begin();
  if (name && entries.contains(*name)) return *entries.find(*name);
  std::vector<std::string> names;
  for (const auto& entry : entries) {
    if (names.size() == kMaxListed) {
      names.push_back(fmt::format("and {} more", entries.size() - kMaxListed));
      break;
    }
    names.push_back(entry.first);
  }
  if (name) fail("no tensor is called '{}'; the file holds {}", *name, fmt::join(names, ", "));
  fail("the file holds several tensors; pick one with FILE:NAME from {}", fmt::join(names, ", "));
}

auto version_of(const struct stat& status) {
  return std::tuple(status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::map<std::string, zip::Entry> list_arrays(const Descriptor& archive) {
  std::map<std::string, zip::Entry> arrays;
  for (const auto& [name, entry] : zip::list(archive)) {
    if (name.ends_with("/data.pkl")) refuse_pickle();
    if (name.ends_with(npy::kExtension)) {
      arrays[name.substr(0, name.size() - npy::kExtension.size())] = entry;
    }
  }
  return arrays;
}

}  // namespace

struct TensorFile::Stored {
  std::string path;  // Absolute, as every read opens it again.
  std::string label;
  struct stat status{};
  Layout layout;
  Index origin = 0;  // Where in the file the layout counts from.
  mutable std::optional<InflatedEntry> inflated;
  std::shared_ptr<const std::pair<std::string, struct stat>> listed;

  explicit Stored(const Request& request) : label(request.path) {
    // Not concerning(): the label grows once the tensor is chosen.
    try {
      open(request);
    } catch (const InputError& error) {
      fail("{}: {}", label, error.what());
    }
  }

  void open(const Request& request) {
    const Descriptor file = Descriptor::for_reading(request.path);
    path = fs::absolute(request.path);
    status = file.status();
    if (S_ISDIR(status.st_mode)) fail("this is a directory; name the files in it");
    if (!S_ISREG(status.st_mode)) fail("this is a pipe or a device; save the data to a file");
    if (status.st_size == 0) fail("the file is empty");
    const std::string start = file.read_text(0, std::min(status.st_size, npy::kMaxHeaderBytes));
    if (start.starts_with(npy::kMagic)) {
      if (request.name) {
        fail("no tensor is called '{}'; only .npz and .safetensors hold names", *request.name);
      }
      layout = npy::parse_header(start, status.st_size, request.expected);
    } else if (safetensors::matches(start)) {
      open_one_of(listing([&] { return safetensors::parse_header(file, status.st_size); }), request,
                  [](const safetensors::Entry& entry) { return entry.layout(); });
    } else if (zip::matches(start)) {
      open_npz(file, request);
    } else {
      refuse_unknown(start);
    }
    if (request.expected && *request.expected != layout.info.dtype) {
      fail("the tensor is {}, but --dtype says {}; files are never converted",
           name_of(layout.info.dtype), name_of(*request.expected));
    }
  }

  /// The file's tensors. With one of them a rank, listing them for each would take quadratic time,
  /// so the last list serves again while a tensor that was picked from it is open.
  template <class List>
  const std::invoke_result_t<List>& listing(List list) {
    thread_local std::invoke_result_t<List> last;
    thread_local decltype(listed)::weak_type last_listed;
    listed = last_listed.lock();
    if (!listed || listed->first != path || version_of(listed->second) != version_of(status)) {
      last = list();
      last_listed = listed = std::make_shared<std::pair<std::string, struct stat>>(path, status);
    }
    return last;
  }

  template <class Entry, class Describe>
  void open_one_of(const std::map<std::string, Entry>& entries, const Request& request,
                   Describe describe) {
    const auto& [name, entry] = choose(entries, request.name);
    if (entries.size() > 1) label += ":" + name;
    layout = describe(entry);
    layout.info.name = name;
  }

  void open_npz(const Descriptor& archive, const Request& request) {
    open_one_of(listing([&] { return list_arrays(archive); }), request,
                [&](const zip::Entry& entry) {
                  origin = zip::data_offset(archive, entry);
                  if (entry.compressed) inflated.emplace(entry);
                  std::string start;
                  zip::extract(archive, entry, std::min(entry.size, npy::kMaxHeaderBytes),
                               [&](std::string_view piece) { start += piece; });
                  return npy::parse_header(start, entry.size, request.expected);
                });
  }

  void read(Tile tile, std::byte* out) const {
    const Descriptor file = Descriptor::for_reading(path);
    if (version_of(file.status()) != version_of(status)) fail("the file changed while in use");
    const InflatedEntry::Place place =
        inflated ? inflated->place(file) : InflatedEntry::Place{&file, origin};
    read_tile(*place.file, place.offset, layout, tile, out);
  }
};

TensorFile::TensorFile(std::shared_ptr<const Stored> stored) : stored_(std::move(stored)) {}

TensorFile TensorFile::open(const std::string& spec, std::optional<DType> expected) {
  return TensorFile(std::make_shared<Stored>(split(spec, expected)));
}

TensorFile TensorFile::open_named(const std::string& path, const std::string& name) {
  return TensorFile(std::make_shared<Stored>(Request{path, name, std::nullopt}));
}

const TensorInfo& TensorFile::info() const { return stored_->layout.info; }

const std::string& TensorFile::label() const { return stored_->label; }

void TensorFile::read(Index row_length, Range rows, Range columns, std::byte* out) const {
  if (rows.empty() || columns.empty()) return;
  const auto within = [](Range range, Index limit) {
    return 0 <= range.begin && range.begin < range.end && range.end <= limit;
  };
  if (!within(columns, row_length) || !within(rows, element_count(info().shape) / row_length)) {
    throw std::out_of_range(fmt::format("{}: a read lies outside the tensor", label()));
  }
  concerning(label(), [&] { stored_->read({row_length, rows, columns}, out); });
}

}  // namespace vrank::files
