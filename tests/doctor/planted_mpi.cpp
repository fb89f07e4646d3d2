// Preloaded into a job, this replaces MPI_Allreduce with one that gives the defined answer,
// whatever the installed MPI would do, but for the one fault that VRANK_PLANTED names.
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <string_view>
#include <type_traits>
#include <vector>

namespace {

bool planted(std::string_view fault) {
  static const char* const wanted = std::getenv("VRANK_PLANTED");
  return wanted != nullptr && fault == wanted;
}

template <class T>
T extreme(T a, T b, bool max) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) != planted("drops-nan") ? a : b;
    if (a == b) return std::signbit(a) == max ? b : a;
  }
  return (a < b) == max ? b : a;
}

template <class T>
T combine(T a, T b, MPI_Op op, bool in_vector) {
  if (op == MPI_MIN || op == MPI_MAX) return extreme(a, b, op == MPI_MAX);
  if constexpr (std::is_floating_point_v<T>) {
    return op == MPI_SUM ? a + b : a * b;
  } else {
    T result = 0;
    const bool overflows = op == MPI_SUM ? __builtin_add_overflow(a, b, &result)
                                         : __builtin_mul_overflow(a, b, &result);
    const bool saturates = std::is_signed_v<T> && planted("signed-saturates");
    return overflows && (saturates || (in_vector && planted("vectors-saturate")))
               ? std::numeric_limits<T>::max()
               : result;
  }
}

template <class T>
void reduce_as(const void* in, void* out, int count, MPI_Op op, MPI_Comm comm, int ranks) {
  const std::size_t size = count;
  const auto bytes = static_cast<int>(size * sizeof(T));
  std::vector<T> rows(ranks * size + 1);
  PMPI_Allgather(in, bytes, MPI_BYTE, rows.data(), bytes, MPI_BYTE, comm);
  for (int step = 1; step < ranks; step *= 2) {
    for (int rank = 0; rank + step < ranks; rank += 2 * step) {
      for (std::size_t i = 0; i < size; ++i) {
        T& left = rows[rank * size + i];
        left = combine(left, rows[(rank + step) * size + i], op, i < size / 64 * 64);
      }
    }
  }
  std::memcpy(out, rows.data(), bytes);
}

template <class T>
bool reduce_if(std::initializer_list<MPI_Datatype> names, MPI_Datatype type, auto... arguments) {
  const bool matches = std::ranges::count(names, type) > 0;
  if (matches) reduce_as<T>(arguments...);
  return matches;
}

bool reduce(MPI_Datatype type, auto... all) {
  if (type == MPI_UNSIGNED_LONG && planted("long-is-signed")) type = MPI_LONG;
  return reduce_if<float>({MPI_FLOAT}, type, all...) ||
         reduce_if<double>({MPI_DOUBLE}, type, all...) ||
         reduce_if<std::int8_t>({MPI_INT8_T, MPI_SIGNED_CHAR}, type, all...) ||
         reduce_if<std::uint8_t>({MPI_UINT8_T, MPI_UNSIGNED_CHAR}, type, all...) ||
         reduce_if<std::int16_t>({MPI_INT16_T, MPI_SHORT}, type, all...) ||
         reduce_if<std::uint16_t>({MPI_UINT16_T, MPI_UNSIGNED_SHORT}, type, all...) ||
         reduce_if<std::int32_t>({MPI_INT32_T, MPI_INT}, type, all...) ||
         reduce_if<std::uint32_t>({MPI_UINT32_T, MPI_UNSIGNED}, type, all...) ||
         reduce_if<std::int64_t>({MPI_INT64_T, MPI_LONG, MPI_LONG_LONG}, type, all...) ||
         reduce_if<std::uint64_t>({MPI_UINT64_T, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG}, type,
                                  all...);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  int rank = 0;
  int ranks = 0;
  int size = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &ranks);
  PMPI_Type_size(type, &size);
  const bool in_place = in == MPI_IN_PLACE;
  if (planted("ignores-in-place") && in_place) return MPI_SUCCESS;
  if (planted("idle-alone") && ranks == 1) return MPI_SUCCESS;
  if (planted("refuses-zero") && count == 0) return MPI_ERR_COUNT;
  if (in_place && rank == 1 && ranks == 2) {
    if (planted("crashes")) std::raise(SIGSEGV);
    if (planted("hangs")) pause();
    // A file that can be removed only once stands for a signal from outside.
    if (planted("is-killed-once") && unlink("once") == 0) std::raise(SIGKILL);
  }
  if (planted("loses-tail") && count > 1 << 16 && type == MPI_FLOAT) --count;

  const bool arithmetic = op == MPI_SUM || op == MPI_PROD || op == MPI_MIN || op == MPI_MAX;
  if (!arithmetic || !reduce(type, in_place ? out : in, out, count, op, comm, ranks))
    return PMPI_Allreduce(in, out, count, type, op, comm);

  auto* result = static_cast<char*>(out);
  if (planted("writes-for-zero") && count == 0) std::memset(result, 0, size);
  if (planted("spoils-input") && count == 17) std::memset(const_cast<void*>(in), 0, size);
  if (planted("needs-alignment") && rank == 2 && reinterpret_cast<std::uintptr_t>(out) % 16 != 0)
    result[0] ^= 1;
  return MPI_SUCCESS;
}
