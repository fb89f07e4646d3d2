#include "tile.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace vrank::files {
namespace {

constexpr Index kBufferBytes = Index{256} << 10;  // Stays in the L2 cache.
constexpr Index kSystemCallBytes = 4096;          // Copying these costs about as much as one call.

/// Strides and positions are in elements: `source` in the file, `target` in the output.
struct Axis {
  Index count;
  Index source;
  Index target;
};
using Axes = std::vector<Axis>;

/// A rectangular block of elements.
struct Box {
  Index source = 0;
  Index target = 0;
  Axes axes;
};

Index count_of(std::span<const Axis> axes) {
  Index count = 1;
  for (const Axis& axis : axes) count *= axis.count;
  return count;
}

template <class T>
void copy_strided(std::span<const Axis> axes, const std::byte* from, std::byte* to) {
  constexpr Index kSize = sizeof(T);
  const auto [count, source, target] = axes.front();
  if (axes.size() > 1) {
    for (Index i = 0; i < count; ++i) {
      copy_strided<T>(axes.subspan(1), from + (i * source * kSize), to + (i * target * kSize));
    }
  } else if (source == 1 && target == 1) {
    std::memcpy(to, from, count * kSize);
  } else {
    for (Index i = 0; i < count; ++i) {
      std::memcpy(to + (i * target * kSize), from + (i * source * kSize), kSize);
    }
  }
}

/// Reads long runs straight to the output, and short ones that lie close through a buffer.
struct BoxReader {
  const Descriptor* file;
  Index origin;
  DType dtype;
  std::byte* out;
  std::unique_ptr<std::array<std::byte, kBufferBytes>> buffer = nullptr;

  void read(Box box) {
    std::erase_if(box.axes, [](Axis axis) { return axis.count == 1; });
    if (box.axes.empty()) box.axes = {{1, 1, 1}};
    std::ranges::sort(box.axes, {}, &Axis::source);
    const Index size = size_of(dtype);
    Index span = 1;
    Index widest_gap = 0;
    for (const Axis& axis : box.axes) {
      widest_gap = std::max(widest_gap, axis.source - span);
      span += (axis.count - 1) * axis.source;
    }
    const Axis inner = box.axes.front();
    const Index run = inner.source == 1 && inner.target == 1 ? inner.count : 1;
    if (run == span) {
      file->read(origin + (box.source * size), run * size, out + (box.target * size));
    } else if (std::max(run, widest_gap) * size > kSystemCallBytes || span * size > kBufferBytes) {
      read_halves(std::move(box));
    } else {
      read_buffered(std::move(box), span);
    }
  }

  void read_halves(Box first) {
    Box second = first;
    Axis& outer = first.axes.back();
    outer.count /= 2;
    second.axes.back().count -= outer.count;
    second.source += outer.count * outer.source;
    second.target += outer.count * outer.target;
    read(std::move(first));
    read(std::move(second));
  }

  void read_buffered(Box box, Index span) {
    constexpr Index kShortLoop = 8;
    const Index size = size_of(dtype);
    if (!buffer) buffer = std::make_unique_for_overwrite<std::array<std::byte, kBufferBytes>>();
    file->read(origin + (box.source * size), span * size, buffer->data());
    // Go in the output's order, but keep short loops, which cost most to start, outside.
    std::ranges::sort(box.axes, {},
                      [](Axis axis) { return std::pair(axis.count >= kShortLoop, -axis.target); });
    visit(dtype, [&]<class T>(std::type_identity<T>) {
      copy_strided<T>(box.axes, buffer->data(), out + (box.target * size));
    });
  }
};

/// Covers `range`, counted in C order over `axes`, with at most two boxes an axis. Each is `base`
/// moved along those axes and extended by them.
void for_each_box(std::span<const Axis> axes, Range range, const Box& base,
                  const std::function<void(const Box&)>& take) {
  if (axes.empty()) {
    take(base);
    return;
  }
  const Axis outer = axes.front();
  const std::span<const Axis> rest = axes.subspan(1);
  const Index step = count_of(rest);
  for (Index at = range.begin; at < range.end;) {
    const Index index = at / step;
    Box box{base.source + (index * outer.source), base.target + (index * outer.target), base.axes};
    if (const Index whole = (range.end - at) / step; at % step == 0 && whole > 0) {
      box.axes.push_back({whole, outer.source, outer.target});
      box.axes.insert(box.axes.end(), rest.begin(), rest.end());
      take(box);
      at += whole * step;
    } else {
      const Range part{at, std::min(range.end, (index + 1) * step)};
      for_each_box(rest, part.shifted(-index * step), box, take);
      at = part.end;
    }
  }
}

void read_fortran_order(const Shape& shape, Tile tile, BoxReader& reader) {
  const auto read = [&](const Box& box) { reader.read(box); };
  const Index width = tile.columns.size();
  Axes axes;
  for (const Index extent : shape) axes.push_back({extent, count_of(axes), 0});
  std::size_t row_axes = 0;
  while (count_of(std::span(axes).subspan(row_axes)) > tile.row_length) ++row_axes;
  const bool rows_follow_axes = count_of(std::span(axes).subspan(row_axes)) == tile.row_length;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index step = count_of(std::span(axes).subspan(i + 1));
    axes[i].target = rows_follow_axes && i < row_axes ? step / tile.row_length * width : step;
  }
  if (rows_follow_axes) {
    const Box corner{0, -((tile.rows.begin * width) + tile.columns.begin), {}};
    for_each_box(std::span(axes).first(row_axes), tile.rows, corner, [&](const Box& rows) {
      for_each_box(std::span(axes).subspan(row_axes), tile.columns, rows, read);
    });
    return;
  }
  for (Index row = 0; row < tile.rows.size(); ++row) {
    const Range flat = tile.columns.shifted((tile.rows.begin + row) * tile.row_length);
    for_each_box(axes, flat, {0, (row * width) - flat.begin, {}}, read);
  }
}

void normalise(const Layout& layout, Index count, std::byte* elements) {
  visit(layout.info.dtype, [&]<class T>(std::type_identity<T>) {
    const std::span bytes(elements, count * sizeof(T));
    if constexpr (std::is_same_v<T, bool>) {
      for (std::byte& flag : bytes) flag = static_cast<std::byte>(flag != std::byte{0});
    } else if (layout.big_endian) {
      for (auto at = bytes.begin(); at != bytes.end(); at += sizeof(T)) {
        std::reverse(at, at + sizeof(T));
      }
    }
  });
}

}  // namespace

void read_tile(const Descriptor& file, Index origin, const Layout& layout, Tile tile,
               std::byte* out) {
  const Index height = tile.rows.size();
  const Index width = tile.columns.size();
  if (width == tile.row_length) {  // Whole rows are one run.
    const Range flat{tile.rows.begin * width, tile.rows.end * width};
    tile = {element_count(layout.info.shape), {0, 1}, flat};
  }
  BoxReader reader{&file, origin + layout.offset, layout.info.dtype, out};
  if (layout.fortran_order) {
    read_fortran_order(layout.info.shape, tile, reader);
  } else {
    reader.read({(tile.rows.begin * tile.row_length) + tile.columns.begin,
                 0,
                 {{tile.rows.size(), tile.row_length, width}, {tile.columns.size(), 1, 1}}});
  }
  normalise(layout, height * width, out);
}

}  // namespace vrank::files
