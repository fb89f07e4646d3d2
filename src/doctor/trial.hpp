// One call of a library, held against the virtual collective on the CPU.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <vrank/doctor/doctor.hpp>
#include <vrank/real/c_types.hpp>

namespace vrank::doctor {

using real::ExtremeOfCType;
using real::kCTypes;

struct Trial {
  std::string_view op;  ///< empty where data only moves
  DType dtype = DType::kFloat32;
  /// What each rank holds in every element. If empty: small whole numbers that vary along the row,
  /// and whose result is exact in any order.
  std::vector<Number> values;
  Index count = 255;  ///< leaves a tail after vectors of every width
  Kind kind = Kind::kAllReduce;
  bool in_place = false;
  bool ragged = false;  ///< the ranks of a gather give parts of different sizes
  Index shift = 0;      ///< elements by which the buffers start after an aligned address
  std::optional<int> c_type;

  [[nodiscard]] Number input(int rank, int ranks, Index column) const;
  [[nodiscard]] std::string type() const {
    return std::string(c_type ? kCTypes[*c_type].name : name_of(dtype));
  }
};

/// What one rank saw go wrong.
struct Departure {
  enum Place : std::uint8_t { kResult, kAroundResult, kInput };
  Place place = kResult;
  Index index = 0;
  Index column = 0;  ///< of the input, for a reduced element
  Index wrong = 0;
  Index elements = 0;
  Number expected = 0;
  Number got = 0;
};

class TrialRunner {
 public:
  /// `c_types` is null if the library cannot take them.
  TrialRunner(packed::Engine& engine, real::Communicator& library, ExtremeOfCType* c_types)
      : engine_(engine), library_(library), c_types_(c_types) {}

  [[nodiscard]] bool can_run(const Trial& trial) const;

  /// Called by all of the library's processes.
  std::optional<Departure> run(const Trial& trial);

 private:
  void call(const Trial& trial, const Pattern& pattern, const std::byte* in, std::byte* out);

  packed::Engine& engine_;
  real::Communicator& library_;
  ExtremeOfCType* c_types_;
  std::unique_ptr<packed::Engine> reference_ = packed::make_cpu_engine({.threads = 1});
};

}  // namespace vrank::doctor
