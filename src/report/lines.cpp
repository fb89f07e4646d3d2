#include "lines.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "text.hpp"

namespace vrank::report {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

/// As a log has them after a trip through a web page.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view kNoBreak = "\u00A0";
  std::string plain;
  for (std::size_t at = 0; (at = text.find(kNoBreak)) != kNone;) {
    plain.append(text.substr(0, at)).push_back(' ');
    text.remove_prefix(at + kNoBreak.size());
  }
  return plain.append(text);
}

std::string without_colours(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; (at = text.find("\x1b[")) != kNone;) {
    plain += text.substr(0, at);
    const std::size_t last = text.find_first_not_of("0123456789;?", at + 2);
    text = last == kNone ? "" : text.substr(last + 1);
  }
  return plain.append(text);
}

/// Takes off "2026-01-02T03:04:05Z ", and then "  3: ", "node3: ", "[3] " or "[rank3]:".
std::string_view take_label(std::string_view& text) {
  if (text.size() > 20 && is_digit(text[0]) && text[4] == '-' && text[10] == 'T')
    text.remove_prefix(std::min(text.find(' '), text.size()));
  const std::string_view rest = text.substr(std::min(text.find_first_not_of(' '), text.size()));
  const bool bracketed = rest.starts_with('[');
  const std::string_view label = rest.substr(0, rest.find_first_of(bracketed ? "] " : ": "));
  const std::string_view after = rest.substr(label.size());
  const bool closed = bracketed ? after.starts_with(']') : after == ":" || after.starts_with(": ");
  if (!closed || std::ranges::none_of(label, is_digit)) return {};
  text = after.substr(after.starts_with("]:") ? 2 : 1);
  return label;
}

/// Open MPI's "[1,0]<stdout>:". It also stands within a line, wherever the process paused.
struct Tag {
  std::size_t begin;
  std::size_t end;
};

std::optional<Tag> find_tag(std::string_view text) {
  constexpr std::size_t kSize = std::string_view("]<stdout>:").size();
  for (std::size_t at = text.find("]<std"); at != kNone; at = text.find("]<std", at + 1)) {
    const std::string_view stream = text.substr(at, kSize);
    if (stream == "]<stdout>:" || stream == "]<stderr>:")
      return Tag{std::min(text.rfind('[', at), at), at + kSize};
  }
  return std::nullopt;
}

}  // namespace

void for_each_line(std::string_view text, const std::function<void(const Line&)>& take) {
  std::map<std::string, std::string> begun;  // by writer
  Index number = 0;
  while (!text.empty()) {
    const std::size_t size = std::min(text.find_first_of("\r\n"), text.size());
    const bool ended = size < text.size();
    const std::string plain = with_plain_spaces(without_colours(text.substr(0, size)));
    // A terminal under a launcher can turn one "\n" into "\r\r\n".
    const std::string_view ending = text.substr(size, 3);
    text.remove_prefix(size + (ending == "\r\r\n" ? 3 : ending.starts_with("\r\n") ? 2 : ended));
    ++number;

    std::string_view rest = plain;
    std::optional<Tag> tag = find_tag(rest);
    if (!tag) {
      const std::string_view writer = take_label(rest);
      take({rest, writer, number, ended});
    }
    while (tag) {
      const std::string writer(rest.substr(tag->begin, tag->end - tag->begin));
      rest.remove_prefix(tag->end);
      tag = find_tag(rest);
      begun[writer] += rest.substr(0, tag ? tag->begin : kNone);
      if (!tag) take({begun.extract(writer).mapped(), writer, number, ended});
    }
  }
  for (const auto& [writer, start] : begun) take({start, writer, number, false});
}

}  // namespace vrank::report
