// MPI has a second name for each integer type, after C's, and separate code for it. vrank itself
// uses the fixed-width names only, so the plug-in has this entry for the others.
#pragma once

#include <cstddef>
#include <cstdint>

#include <vrank/dtype.hpp>

namespace vrank::real {

// Calls ENTRY(MPI's name, the C type) for each.
#define VRANK_C_TYPES(ENTRY)                \
  ENTRY(MPI_SIGNED_CHAR, signed char)       \
  ENTRY(MPI_UNSIGNED_CHAR, unsigned char)   \
  ENTRY(MPI_SHORT, short)                   \
  ENTRY(MPI_UNSIGNED_SHORT, unsigned short) \
  ENTRY(MPI_INT, int)                       \
  ENTRY(MPI_UNSIGNED, unsigned)             \
  ENTRY(MPI_LONG, long)                     \
  ENTRY(MPI_UNSIGNED_LONG, unsigned long)   \
  ENTRY(MPI_LONG_LONG, long long)           \
  ENTRY(MPI_UNSIGNED_LONG_LONG, unsigned long long)

struct CType {
  const char* name;
  DType dtype;
};

template <class T>
constexpr DType same_width() {
  using Fixed = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<Bits<T>>, Bits<T>>;
  return dtype_of<Fixed>();
}

#define VRANK_C_TYPE(name, type) {#name, same_width<type>()},
inline constexpr CType kCTypes[] = {VRANK_C_TYPES(VRANK_C_TYPE)};
#undef VRANK_C_TYPE

/// MPI_Allreduce over all processes, of kCTypes[type], with MPI_MAX or else MPI_MIN.
using ExtremeOfCType = void(int type, bool max, const std::byte* in, std::byte* out, int count);

}  // namespace vrank::real

extern "C" vrank::real::ExtremeOfCType vrank_extreme_of_c_type;
