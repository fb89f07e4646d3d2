#include <vrank/rows.hpp>

#include <fmt/format.h>

#include <vrank/error.hpp>

namespace vrank {

void check_lengths(std::span<const Index> lengths, Index ranks, Index columns) {
  if (std::ssize(lengths) != ranks)
    throw InputError(fmt::format("there are {} lengths for {} ranks", lengths.size(), ranks));
  for (Index rank = 0; rank < ranks; ++rank) {
    if (lengths[rank] < 0 || lengths[rank] > columns) {
      throw InputError(fmt::format("the length of rank {} is {}, but a row has {} elements", rank,
                                   lengths[rank], columns));
    }
  }
}

}  // namespace vrank
