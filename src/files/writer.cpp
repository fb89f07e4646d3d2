#include <vrank/files/writer.hpp>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <optional>
#include <set>
#include <stdexcept>

#include <vrank/text.hpp>

#include "npy.hpp"
#include "pending_file.hpp"
#include "safetensors.hpp"
#include "zip_writer.hpp"

namespace vrank::files {
namespace {

enum class Format : std::uint8_t { kNpy, kNpz, kSafetensors };

Format format_of(std::string_view given) {
  const std::string path = lower(given);
  if (path.ends_with(npy::kExtension)) return Format::kNpy;
  if (path.ends_with(".npz")) return Format::kNpz;
  if (path.ends_with(".safetensors")) return Format::kSafetensors;
  fail("the name of an output file must end in .npy, .npz or .safetensors");
}

/// All that can be settled without touching the disk.
struct Plan {
  Format format;
  std::filesystem::path target;
  Frame frame;  // Not for .npz, whose entries have a header each.
};

Plan make_plan(const std::string& path, const std::vector<TensorInfo>& tensors) {
  Plan plan{format_of(path), writable_target(path), {}};
  if (tensors.empty()) fail("there are no tensors to write");
  if (plan.format == Format::kNpy && tensors.size() > 1) {
    fail("a .npy file holds one tensor, not {}; use .npz or .safetensors", tensors.size());
  }
  std::set<std::string_view> names;
  for (const TensorInfo& tensor : tensors) {
    check_dimensions(tensor.shape.size());
    element_count(tensor.shape);  // Throws if there is no such count.
    if (!names.insert(tensor.name).second) fail("two tensors are called '{}'", tensor.name);
  }
  if (plan.format == Format::kNpy) {
    plan.frame.header = npy::make_header(tensors.front());
    plan.frame.offsets = {std::ssize(plan.frame.header)};
  } else if (plan.format == Format::kSafetensors) {
    plan.frame = safetensors::make_frame(tensors);
  }
  return plan;
}

}  // namespace

struct Writer::State {
  std::string path;
  std::vector<TensorInfo> tensors;
  Plan plan;
  PendingFile pending;
  std::optional<zip::Writer> archive;
  std::size_t current = 0;  // The tensor that the next byte belongs to.
  Index written = 0;        // Of that tensor, or past the last one.

  State(std::string output, std::vector<TensorInfo> contents)
      : path(std::move(output)),
        tensors(std::move(contents)),
        plan(make_plan(path, tensors)),
        pending(plan.target) {
    if (plan.format == Format::kNpz) {
      archive.emplace(pending.path());
    } else {
      pending.file().write(0, std::as_bytes(std::span(plan.frame.header)));
    }
    begin_tensor();
  }

  void begin_tensor() {
    if (!archive || current == tensors.size()) return;
    const TensorInfo& tensor = tensors[current];
    const std::string header = npy::make_header(tensor);
    archive->begin_entry(tensor.name + std::string(npy::kExtension),
                         std::ssize(header) + tensor.bytes());
    archive->write(std::as_bytes(std::span(header)));
  }

  void append(std::span<const std::byte> bytes) {
    while (current < tensors.size()) {
      const Index missing = tensors[current].bytes() - written;
      const auto piece = bytes.first(std::min(missing, std::ssize(bytes)));
      if (archive) {
        archive->write(piece);
      } else {
        pending.file().write(plan.frame.offsets[current] + written, piece);
      }
      bytes = bytes.subspan(piece.size());
      written += std::ssize(piece);
      if (std::ssize(piece) < missing) return;
      if (archive) archive->end_entry();
      ++current;
      written = 0;
      begin_tensor();
    }
    written += std::ssize(bytes);
  }

  void commit() {
    append({});  // Passes empty tensors, for which no bytes ever come.
    if (current < tensors.size() || written > 0) {
      throw std::logic_error(fmt::format("{}: too {} bytes were appended", path,
                                         current < tensors.size() ? "few" : "many"));
    }
    if (archive) archive->close();
    pending.commit();
  }
};

void check_writable(const std::string& path, const std::vector<TensorInfo>& tensors) {
  concerning(path, [&] { make_plan(path, tensors); });
}

Writer::Writer(const std::string& path, std::vector<TensorInfo> tensors)
    : state_(concerning(path, [&] { return std::make_unique<State>(path, std::move(tensors)); })) {}

Writer::~Writer() = default;

std::unique_ptr<Writer::State> Writer::take_state() {
  if (!state_) throw std::logic_error("a Writer was used after commit() or after a failure");
  return std::move(state_);
}

void Writer::append(std::span<const std::byte> bytes) {
  std::unique_ptr<State> state = take_state();
  concerning(state->path, [&] { state->append(bytes); });
  state_ = std::move(state);
}

void Writer::commit() {
  const std::unique_ptr<State> state = take_state();
  concerning(state->path, [&] { state->commit(); });
}

}  // namespace vrank::files
