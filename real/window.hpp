// Memory that the processes of one host share. In it, their rows are a packed tensor again.
#pragma once

#include <cstddef>
#include <cstdint>

#include <vrank/real/communicator.hpp>

namespace vrank::real {

class Window {
 public:
  /// All that the processes together may give in one short collective.
  static constexpr Index kShortBytes = Index{16} << 10;

  explicit Window(Communicator& library) : library_(library) {}

  /// Maps the memory at first use, together with the others. False if there is none.
  bool open();

  /// For rows on their way to the process that folds them, and for its results.
  [[nodiscard]] std::byte* inboxes() const { return short_areas_ + 2 * kShortBytes; }
  [[nodiscard]] std::byte* results() const { return inboxes() + inbox_bytes(); }
  [[nodiscard]] Index inbox_bytes() const;
  [[nodiscard]] Index result_bytes() const { return inbox_bytes() / 2; }

  /// Two areas take turns, so that one barrier a collective is enough.
  std::byte* next_short_area() { return short_areas_ + (++short_turn_ % 2) * kShortBytes; }

  /// Returns when every process has come here, and all that they wrote can be read.
  void barrier();

 private:
  Communicator& library_;
  bool tried_ = false;
  std::byte* flags_ = nullptr;
  std::byte* short_areas_ = nullptr;
  std::uint64_t barriers_ = 0;
  Index short_turn_ = 0;
};

}  // namespace vrank::real
