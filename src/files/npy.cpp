#include "npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>

namespace vrank::files::npy {
namespace {

// In the order of DType. NumPy has no bfloat16, so ml_dtypes stores it as untyped bytes.
constexpr std::array<std::string_view, kDTypes.size()> kTypeCodes = {
    "f2", "V2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"};
constexpr std::string_view kQuotes = "'\"";
constexpr std::size_t kLengthAt = kMagic.size() + 2;  // After the major and minor version.

[[noreturn]] void fail_on(std::string_view key) {
  fail("the .npy header is damaged: it has no valid '{}'", key);
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header is a Python dict. Returns its text from the value of `key` on.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const std::size_t at = dict.find(key);
  if (at == std::string_view::npos) fail_on(key);
  dict.remove_prefix(at + key.size());
  skip(dict, kQuotes);
  skip(dict, ": \t\n");
  return dict;
}

void parse_descr(std::string_view text, Layout& layout) {
  if (text.starts_with('[')) {
    fail("structured arrays are not supported; save one field, as in numpy.save(f, x['field'])");
  }
  const std::size_t end = text.find_first_of(kQuotes, 1);
  if (text.find_first_of(kQuotes) != 0 || end == std::string_view::npos) fail_on("descr");
  const std::string_view descr = text.substr(1, end - 1);
  std::string_view code = descr;
  skip(code, "<>|=");
  if (code.starts_with('O')) {
    fail(
        "an object array is a pickle, which is never loaded; save numbers, as in "
        "numpy.stack(x).astype('float32'), or rows of differing lengths in one file each");
  }
  if (code.starts_with('c')) {
    fail("complex arrays are not supported; save real pairs, as in x.view(x.real.dtype)");
  }
  const auto* found = std::ranges::find(kTypeCodes, code);
  if (found == kTypeCodes.end()) {
    fail("the dtype {:?} is not supported; convert it, as in x.astype('float32')", descr);
  }
  layout.info.dtype = kDTypes.at(found - kTypeCodes.begin());
  layout.big_endian = descr.starts_with('>');
}

bool parse_fortran_order(std::string_view text) {
  if (!text.starts_with("True") && !text.starts_with("False")) fail_on("fortran_order");
  return text.starts_with("True");
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(')) fail_on("shape");
  Shape shape;
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, ")) {  // Python 2 wrote "4L".
    const auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (error != std::errc{}) fail_on("shape");
    check_dimensions(shape.size());
    text = {end, text.end()};
  }
  return shape;
}

}  // namespace

Layout parse_header(std::string_view start, Index size, std::optional<DType> expected) {
  if (!start.starts_with(kMagic)) fail("this is not a NumPy array");
  check_not_truncated(kLengthAt + sizeof(std::uint32_t), size);
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) fail(".npy version {} is not supported; 1 to 3 are", version);
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, &start[kLengthAt], length_bytes);

  Layout layout;
  layout.offset = static_cast<Index>(kLengthAt + length_bytes + length);
  check_not_truncated(layout.offset, size);
  if (layout.offset > kMaxHeaderBytes) fail("the header is over {} bytes long", kMaxHeaderBytes);
  const std::string_view dict = start.substr(kLengthAt + length_bytes, length);
  parse_descr(value_of(dict, "descr"), layout);
  layout.fortran_order = parse_fortran_order(value_of(dict, "fortran_order"));
  layout.info.shape = parse_shape(value_of(dict, "shape"));
  check_not_truncated(layout.offset + layout.info.bytes(), size);
  if (layout.info.dtype == DType::kBFloat16 && expected != DType::kBFloat16) {
    fail("the elements are 2 untyped bytes each; if they are bfloat16, pass --dtype bfloat16");
  }
  return layout;
}

std::string make_header(const TensorInfo& tensor) {
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kDictAt = kLengthAt + 2;
  const std::string dict =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                  size_of(tensor.dtype) == 1 ? '|' : '<',
                  kTypeCodes.at(static_cast<std::size_t>(tensor.dtype)), to_string(tensor.shape));
  const std::size_t length = (((kDictAt + dict.size()) / kAlignment + 1) * kAlignment) - kDictAt;
  return fmt::format("{}{}{}{}{}{:<{}}\n", kMagic, '\1', '\0', static_cast<char>(length),
                     static_cast<char>(length >> 8), dict, length - 1);
}

}  // namespace vrank::files::npy
