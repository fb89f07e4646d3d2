// One call from Python: its arguments, its results, and where it runs.
#pragma once

#include <unistd.h>

#include <array>
#include <list>
#include <memory_resource>
#include <optional>

#include "array.hpp"
#include "lease.hpp"

namespace vrank::python {

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // At exit, Python ends a daemon thread by unwinding it, but our frames need the GIL for that.
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Runs on the device and the current stream of its first argument.
class Call {
 public:
  Call(nb::handle first, const char* name);

  [[nodiscard]] const Array& first() const { return first_; }
  [[nodiscard]] const Lease& lease() const { return lease_; }

  /// A further array. Refuses one that is elsewhere, or that needs a gradient.
  const Array& take(nb::handle value, const char* name);

  /// `array` itself if it is dense and has that dtype, and else such a copy.
  const Array& dense(const Array& array, DType dtype);
  const Array& dense(Array&& array, DType dtype) = delete;

  /// `array` with ranks along `axis`: where it lies if that can be, and else in a copy.
  Groups groups(const Array& array, Index axis);

  /// Calls `work` with the engine; without the GIL if it may take long.
  template <class Work>
  void run(Index bytes, Work work) {
    constexpr Index kLong = Index{64} << 10;  // less takes about as long as getting the GIL back
    const bool waits = first_.library->immutable;
    std::optional<WithoutGil> released;
    if (bytes >= kLong || waits) released.emplace();
    work(lease_.engine());
    if (waits) lease_.engine().wait();
  }

 private:
  friend class Output;

  Array first_;
  Lease lease_;
  std::array<std::byte, 2048> space_;  // enough for most calls
  std::pmr::monotonic_buffer_resource arena_{space_.data(), space_.size()};
  std::pmr::list<Array> others_{&arena_};
};

/// Where a result goes: to `out`, or if that is None to a new array like the first argument.
class Output {
 public:
  /// To be made after all input is taken.
  Output(Call& call, nb::handle out, const char* name, DType dtype, const Shape& shape);

  [[nodiscard]] std::byte* data() const { return data_; }

  /// The result, once the call has run.
  nb::object finish();

 private:
  void check(const Array& out, DType dtype, const Shape& shape) const;

  Call& call_;
  const Array* out_ = nullptr;
  nb::object fresh_;
  std::byte* data_ = nullptr;
};

}  // namespace vrank::python
