#include "window.hpp"

#include <vrank/cache.hpp>

namespace vrank::oracle {
namespace {

constexpr Index kMostColumns = 4096;
constexpr Index kMostElements = Index{16} << 20;

}  // namespace

Window::Window(const Claim& claim, Source& input, const ResultReader& got, Index row)
    : claim(claim),
      input(input),
      ranks(claim.pattern.kind == Kind::kScan ? row + 1 : claim.pattern.ranks),
      first_index(row * claim.pattern.columns),
      judged(claim.pattern.kind == Kind::kScan ? Range{0, claim.pattern.columns} : claim.units),
      most_columns(std::clamp<Index>(kMostElements / ranks, 1, kMostColumns)),
      got_(got) {}

std::vector<std::byte> Window::results(Range columns) const {
  std::vector<std::byte> bytes(columns.size() * size_of(claim.output));
  if (!columns.empty()) got_(columns.shifted(first_index), bytes.data());
  return bytes;
}

void Window::for_each_row(Range columns,
                          const std::function<void(Index, std::span<const double>)>& take) const {
  std::vector<double> values(columns.size());
  for_each_slice({0, ranks}, std::max<Index>(1, input.tile_elements() / columns.size()),
                 [&](Range some) {
                   const Rows rows = input.fetch(some, columns);
                   for (Index row = 0; row < rows.count; ++row) {
                     // The rows' parts lie far apart, which no processor foresees.
                     const std::byte* later = rows.at(std::min(row + 2, rows.count - 1));
                     prefetch(later, std::min<Index>(rows.row_bytes(), 2048));
                     decode_row(claim.input, rows, row, std::span(values));
                     take(some.begin + row, values);
                   }
                 });
}

void Window::for_each(Range columns, const std::function<void(const Column&)>& take) const {
  Column column = {.values = std::vector<Number>(ranks)};
  for_each_slice(columns, std::max<Index>(1, input.tile_elements() / ranks), [&](Range part) {
    const Range known = {std::clamp(part.begin, judged.begin, judged.end),
                         std::clamp(part.end, judged.begin, judged.end)};
    const std::vector<std::byte> got = results(known);
    const Rows rows = input.fetch({0, ranks}, part);
    for (Index c = 0; c < part.size(); ++c) {
      decode<Number>(claim.input, rows.at(0, c), [&](auto at) {
        for (Index rank = 0; rank < ranks; ++rank)
          column.values[rank] = at(rank * (rows.pitch / rows.element_size));
      });
      if (rows.mask.present()) {
        column.unmasked = column.values;
        for (Index rank = 0; rank < ranks; ++rank) {
          if (!is_valid(rows.mask, rank, c)) column.values[rank] = 0;
        }
      }
      column.at = part.begin + c;
      column.expected = predict(column.values, {}, how);
      if (known.contains(column.at))
        column.got = element_at(claim.output, got.data(), column.at - known.begin);
      take(column);
    }
  });
}

}  // namespace vrank::oracle
