#include "trial.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <vrank/packed/collective.hpp>

namespace vrank::doctor {
namespace {

using Bytes = std::vector<std::byte>;

constexpr Index kPeriod = 251;  // of varied input; a prime, so that no block size hides a shift
constexpr Index kGuardBytes = 256;
constexpr std::byte kUntouched{0xa5};

void store(DType dtype, Number value, std::byte* to) {
  visit(dtype, [&]<class T>(std::type_identity<T>) {
    const T element = narrow<T>(static_cast<Wide<T>>(value));
    std::memcpy(to, &element, sizeof(T));
  });
}

Number load(DType dtype, const std::byte* from) {
  // A faulty library may leave any byte in a bool.
  return visit(dtype == DType::kBool ? DType::kUInt8 : dtype, [&]<class T>(std::type_identity<T>) {
    T element;
    std::memcpy(&element, from, sizeof(T));
    return static_cast<Number>(widen(element));
  });
}

/// Fills `bytes` by repeating its first `period` bytes.
void repeat(std::span<std::byte> bytes, Index period) {
  for (Index done = period; done < std::ssize(bytes); done *= 2)
    std::copy_n(bytes.begin(), std::min(done, std::ssize(bytes) - done), bytes.begin() + done);
}

void write_row(const Trial& trial, int rank, int ranks, std::span<std::byte> row) {
  const Index size = size_of(trial.dtype);
  for (Index column = 0; column < std::min(kPeriod, std::ssize(row) / size); ++column)
    store(trial.dtype, trial.input(rank, ranks, column), &row[column * size]);
  repeat(row, kPeriod * size);
}

std::vector<Index> sizes_of(const Partition& blocks, Index unit) {
  std::vector<Index> sizes(blocks.parts());
  for (Index part = 0; part < blocks.parts(); ++part) sizes[part] = blocks[part].size() * unit;
  return sizes;
}

Pattern pattern_of(const Trial& trial, int ranks, Index count) {
  const bool counted = trial.ragged && gathers(trial.kind);
  return {trial.kind, ranks, count, has_root(trial.kind) ? ranks - 1 : 0,
          counted ? std::optional(sizes_of({count, ranks}, 1)) : std::nullopt};
}

Bytes defined_answer(packed::Engine& engine, const Trial& trial, int rank, int ranks) {
  // The result of an all-reduce repeats as its input does.
  const bool repeats = trial.kind == Kind::kAllReduce && trial.count > kPeriod;
  const Pattern pattern = pattern_of(trial, ranks, repeats ? kPeriod : trial.count);
  const Index size = size_of(trial.dtype);
  const Index pitch = pattern.columns * size;
  Bytes rows(ranks * pitch);
  for (int row = 0; row < ranks; ++row)
    write_row(trial, row, ranks, std::span(rows).subspan(row * pitch, pitch));

  const auto collective =
      trial.op.empty() ? packed::Collective(pattern, trial.dtype)
                       : packed::Collective(pattern, packed::find_reduction(trial.op, trial.dtype));
  const Range units = pattern.held_by({rank, rank + 1});
  Bytes result(repeats ? trial.count * size : collective.bytes(units));
  Resident source(Rows::dense(rows.data(), ranks, pattern.columns, size));
  if (!result.empty()) packed::run(engine, collective, source, units, result.data());
  if (repeats) repeat(result, pitch);
  return result;
}

/// Compares elements `part` of two arrays. Indices count from element `origin`.
std::optional<Departure> compare(DType dtype, const Bytes& expected, const Bytes& got, Range part,
                                 Index origin, Departure::Place place) {
  const Index size = size_of(dtype);
  if (std::memcmp(&expected[part.begin * size], &got[part.begin * size], part.size() * size) == 0)
    return std::nullopt;
  std::optional<Departure> first;
  for (Index i = part.begin; i < part.end; ++i) {
    if (std::memcmp(&expected[i * size], &got[i * size], size) == 0) continue;
    const Number wanted = load(dtype, &expected[i * size]);
    const Number found = load(dtype, &got[i * size]);
    if (std::isnan(wanted) && std::isnan(found)) continue;
    if (!first) first = {.place = place, .index = i - origin, .expected = wanted, .got = found};
    ++first->wrong;
  }
  return first;
}

/// Where a trial's buffers lie in one array, in elements. Each has a guard on both sides.
struct Placement {
  Placement(const Trial& trial, const Pattern& pattern, int rank) {
    const Index guard = kGuardBytes / size_of(trial.dtype);
    const Index given = gathers(trial.kind) ? pattern.blocks[rank].size() : trial.count;
    const Index held = pattern.elements(pattern.held_by({rank, rank + 1})).size();
    const Index start = guard + trial.shift;
    const Index block = pattern.blocks[rank].begin;
    in = Range{0, given}.shifted(start);
    out = Range{0, held}.shifted(start);
    if (!trial.in_place) {
      out = out.shifted((ceil_div(given, guard) + 2) * guard);
    } else if (cuts_rows(trial.kind)) {
      out = out.shifted(block);
    } else if (gathers(trial.kind) && held > 0) {
      in = in.shifted(block);
    }
    total = std::max(in.end, out.end) + guard;
    writable = trial.in_place ? Range{start, total - guard} : out;
    after_input = trial.in_place ? 0 : in.end + guard;
  }

  Range in;
  Range out;
  Range writable;
  Index after_input;
  Index total;
};

}  // namespace

Number Trial::input(int rank, int ranks, Index column) const {
  if (!values.empty()) return values[rank];
  column %= kPeriod;
  const std::uint64_t mixed = (rank * kPeriod + column + 1) * 0x9e3779b97f4a7c15U;
  const auto bits = static_cast<int>((mixed ^ mixed >> 29) * 0x9e3779b97f4a7c15U >> 57);
  // Four ranks count in each element, so that even int8 holds every partial result.
  const bool counts = (rank + column) % ranks < 4;
  const bool meets = op == "and" || op == "min";
  if (dtype == DType::kBool) return counts && bits < 32 ? !meets : meets;
  if (op == "sum" || op == "mean") return counts ? 1 + bits % 31 : 0;
  if (op == "prod") return counts ? 1 + bits % 3 : 1;
  if (op == "and") return counts ? 127 - (1 << bits % 7) : 127;
  if (op == "or") return counts ? 1 << bits % 7 : 0;
  return bits;
}

bool TrialRunner::can_run(const Trial& trial) const {
  if (trial.c_type) return c_types_ != nullptr;
  if (trial.kind == Kind::kScan && !library_.offers_scan()) return false;
  return trial.op.empty() ||
         library_.offers(packed::find_reduction(trial.op, trial.dtype).native, trial.dtype);
}

void TrialRunner::call(const Trial& trial, const Pattern& pattern, const std::byte* in,
                       std::byte* out) {
  const Index size = size_of(trial.dtype);
  if (trial.c_type) {
    c_types_(*trial.c_type, trial.op == "max", in, out, static_cast<int>(trial.count));
  } else if (trial.op.empty()) {
    library_.move(trial.kind, Partition(sizes_of(pattern.blocks, size)),
                  static_cast<int>(pattern.root), in, out);
  } else {
    const ops::Native op = packed::find_reduction(trial.op, trial.dtype).native;
    library_.reduce(pattern, {trial.dtype, op, size}, in, out);
  }
}

std::optional<Departure> TrialRunner::run(const Trial& trial) {
  const int rank = library_.process();
  const int ranks = library_.processes();
  const Index size = size_of(trial.dtype);
  const Pattern pattern = pattern_of(trial, ranks, trial.count);
  const Placement at(trial, pattern, rank);

  Bytes expected(at.total * size, kUntouched);
  write_row(trial, rank, ranks,
            std::span(expected).subspan(at.in.begin * size, at.in.size() * size));
  Bytes got(expected.size());
  const packed::Scratch memory(engine_, std::ssize(got));
  engine_.copy(memory.get(), expected.data(), std::ssize(got));
  call(trial, pattern, memory.get() + at.in.begin * size, memory.get() + at.out.begin * size);
  engine_.download(got.data(), memory.get(), std::ssize(got));
  std::ranges::copy(defined_answer(*reference_, trial, rank, ranks),
                    expected.begin() + at.out.begin * size);

  const auto check = [&](Range part, Range buffer, Departure::Place place) {
    return compare(trial.dtype, expected, got, part, buffer.begin, place);
  };
  for (auto departure :
       {check({0, at.after_input}, at.in, Departure::kInput),
        check({at.after_input, at.writable.begin}, at.out, Departure::kAroundResult),
        check({at.writable.end, at.total}, at.out, Departure::kAroundResult),
        check(at.out, at.out, Departure::kResult)}) {
    if (!departure) continue;
    departure->elements = at.out.size();
    departure->column = departure->index + (cuts_rows(trial.kind) ? pattern.blocks[rank].begin : 0);
    return departure;
  }
  return std::nullopt;
}

}  // namespace vrank::doctor
