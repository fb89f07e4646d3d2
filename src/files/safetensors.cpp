#include "safetensors.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

namespace vrank::files::safetensors {
namespace {

using nlohmann::json;

// In the order of DType.
constexpr std::array<std::string_view, kDTypes.size()> kTypeCodes = {
    "F16", "BF16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "BOOL"};
constexpr std::string_view kMetadata = "__metadata__";
constexpr Index kLengthBytes = 8;

std::vector<Index> parse_counts(const json& list) {
  const auto is_count = [](const json& x) { return x.is_number_unsigned() && x.get<Index>() >= 0; };
  if (!list.is_array() || !std::ranges::all_of(list, is_count)) {
    fail("the safetensors header is damaged: a shape or an offset is not a count");
  }
  return list.get<std::vector<Index>>();
}

Entry parse_entry(const json& fields, Range data) {
  const std::vector<Index> offsets = parse_counts(fields.at("data_offsets"));
  if (offsets.size() != 2) fail("the safetensors header is damaged: data_offsets is not a pair");
  check_not_truncated(std::ranges::max(offsets), data.size());
  return {.dtype = fields.at("dtype").get<std::string>(),
          .shape = parse_counts(fields.at("shape")),
          .bytes = Range{offsets[0], offsets[1]}.shifted(data.begin)};
}

}  // namespace

bool matches(std::string_view start) {
  // The top byte of the header's length is zero, which no text has.
  return std::ssize(start) > kLengthBytes && start[kLengthBytes - 1] == '\0' &&
         start[kLengthBytes] == '{';
}

Layout Entry::layout() const {
  const auto* found = std::ranges::find(kTypeCodes, dtype);
  if (found == kTypeCodes.end()) {
    fail("the dtype {:?} is not supported; convert it, as in x.float()", dtype);
  }
  check_dimensions(shape.size());
  const TensorInfo info{{}, kDTypes.at(found - kTypeCodes.begin()), shape};
  if (info.bytes() != bytes.size()) {
    fail("the safetensors header is damaged: {} {} takes {} bytes, but data_offsets spans {}",
         name_of(info.dtype), to_string(shape), info.bytes(), bytes.size());
  }
  return {.info = info, .offset = bytes.begin};
}

std::map<std::string, Entry> parse_header(const Descriptor& file, Index size) {
  Index length = 0;
  file.read(0, kLengthBytes, reinterpret_cast<std::byte*>(&length));
  if (length > kMaxIndexBytes) fail("the header is over {} bytes long", kMaxIndexBytes);
  const Range data{kLengthBytes + length, size};
  check_not_truncated(data.begin, size);
  try {
    const json header = json::parse(file.read_text(kLengthBytes, length));
    std::map<std::string, Entry> entries;
    for (const auto& [name, fields] : header.items()) {
      if (name != kMetadata) entries.emplace(name, parse_entry(fields, data));
    }
    return entries;
  } catch (const json::exception& error) {
    fail("the safetensors header is damaged: {:.200}", error.what());
  }
}

Frame make_frame(const std::vector<TensorInfo>& tensors) {
  // The format allows no padding between tensors; with the widest first, all are aligned.
  std::vector<std::size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t i) { return size_of(tensors[i].dtype); });
  Frame frame{.header = {}, .offsets = std::vector<Index>(tensors.size())};
  json header;
  Index end = 0;
  for (const std::size_t i : order) {
    const TensorInfo& tensor = tensors[i];
    if (tensor.name == kMetadata) fail("a tensor cannot be called {}", kMetadata);
    frame.offsets[i] = std::exchange(end, end + tensor.bytes());
    header[tensor.name] = {{"dtype", kTypeCodes.at(static_cast<std::size_t>(tensor.dtype))},
                           {"shape", tensor.shape},
                           {"data_offsets", {frame.offsets[i], end}}};
  }
  std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
  const Index length = (std::ssize(text) + kLengthBytes - 1) / kLengthBytes * kLengthBytes;
  text.resize(length, ' ');
  frame.header = std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
  for (Index& offset : frame.offsets) offset += std::ssize(frame.header);
  return frame;
}

}  // namespace vrank::files::safetensors
