// Declares the options of one command. Only parser.cpp sees CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <vrank/portable.hpp>

namespace CLI {
class App;
}

namespace vrank::cli {

/// A whole number, with an optional Ki, Mi or Gi. Throws an InputError that names the option.
Index parse_count(std::string_view option, std::string_view text);

/// `name` may list several, as "-o,--output". `type` is what the help shows for the value. The
/// variables must outlive the parsing.
class Parser {
 public:
  explicit Parser(CLI::App& command) : command_(command) {}

  /// The heading in the help under which the next options stand.
  void group(std::string heading = "Options") { group_ = std::move(heading); }
  /// Adds a paragraph to the end of the help.
  void footer(const std::string& text);

  void positional(const std::string& name, const std::string& help, bool required,
                  const std::function<void(const std::string&)>& take);
  void positionals(const std::string& name, std::vector<std::string>& values,
                   const std::string& help, bool required);

  void flag(const std::string& name, bool& value, const std::string& help);
  void text(const std::string& name, const std::string& type, const std::string& help,
            const std::function<void(const std::string&)>& take);
  void text(const std::string& name, const std::string& type, std::optional<std::string>& value,
            const std::string& help);
  /// One word or more.
  void texts(const std::string& name, const std::string& type, std::vector<std::string>& values,
             const std::string& help);
  /// One word; `take` gets each of its parts between commas.
  void list(const std::string& name, const std::string& type, const std::string& help,
            const std::function<void(const std::string&)>& take);

  /// A whole number, with an optional Ki, Mi or Gi.
  void number(const std::string& name, std::optional<Index>& value, const std::string& help);
  void number(const std::string& name, std::optional<std::uint64_t>& value,
              const std::string& help);
  void number(const std::string& name, Index& value, Index least, Index most,
              const std::string& help);
  /// Whole numbers, with commas or an x between them.
  void numbers(const std::string& name, const std::string& type,
               std::optional<std::vector<Index>>& values, const std::string& help);
  /// A finite number.
  void real(const std::string& name, const std::string& type, std::optional<double>& value,
            const std::string& help);
  void real(const std::string& name, const std::string& type, const std::string& help,
            const std::function<void(double)>& take);
  /// A time above zero, such as 30, 30s, 10m or 2h.
  void seconds(const std::string& name, std::optional<double>& value, const std::string& help);

 private:
  CLI::App& command_;
  std::string group_ = "Options";
};

}  // namespace vrank::cli
