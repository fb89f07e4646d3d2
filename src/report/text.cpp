#include "text.hpp"

#include <algorithm>
#include <charconv>

namespace vrank::report {

Words words_of(std::string_view text) {
  Words words;
  for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size())))
    words.push_back(text.substr(0, text.find_first_of(kBlanks)));
  return words;
}

std::string_view word_after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  if (at == std::string_view::npos) return {};
  text = trim(text.substr(at + marker.size()));
  return text.substr(0, text.find_first_of(kBlanks));
}

std::optional<double> to_number(std::string_view text) {
  const auto value = parse_real(text);
  return value >= 0 ? value : std::nullopt;
}

std::optional<Index> to_count(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  Index value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || rest != text.end() || value < 0) return std::nullopt;
  return value;
}

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return shown;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kMostShown = 120;
  std::string shown;
  for (const char c : trim(text)) {
    if (shown.size() == kMostShown) return "'" + shown + "...'";
    if (c != ' ' || !shown.ends_with(' ')) shown += c >= ' ' && c <= '~' ? c : '?';
  }
  return "'" + shown + "'";
}

}  // namespace vrank::report
