// The sizes of a sweep, as nccl-tests' -b, -e, -f and -i give them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/portable.hpp>

namespace vrank::latency {

/// Bytes, such as 8, 1.5K, 32M or 8GiB. K, M and G are powers of 1024, in either case. Throws an
/// InputError that names `option`.
Index parse_size(std::string_view option, std::string_view text);

/// Such as 8, 1K or 32M; exact.
std::string size_text(Index bytes);

struct Sweep {
  std::optional<Index> first;      ///< -b
  std::optional<Index> last;       ///< -e
  std::optional<Index> factor;     ///< -f; above 1, it wins over -i
  std::optional<Index> increment;  ///< -i

  [[nodiscard]] bool given() const { return first || last || factor || increment; }

  /// As in nccl-tests, both ends default to 32M and the step to 1M. An end that is left out gives
  /// way to the other. Throws an InputError if the sweep is empty, endless or too long.
  [[nodiscard]] std::vector<Index> sizes() const;

  /// Declares the four options. `parser.text` takes a name, a type, the help and a callback.
  template <class Parser>
  void declare(Parser& parser) {
    const auto option = [&](const char* name, std::optional<Index>& value, const char* help) {
      parser.text(name, &value == &factor ? "N" : "SIZE", help,
                  [name, &value](const std::string& given) { value = parse_size(name, given); });
    };
    option("-b,--minbytes", first, "The first size, such as 8, 64K or 1G [32M]");
    option("-e,--maxbytes", last, "The last size [32M]");
    option("-f,--stepfactor", factor, "Multiply the size by this at each step ...");
    option("-i,--stepbytes", increment, "... or else add this [1M]");
  }
};

}  // namespace vrank::latency
