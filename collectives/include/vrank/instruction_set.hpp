#pragma once

#include <cstdint>

namespace vrank {

enum class InstructionSet : std::uint8_t { kBaseline, kAvx2, kAvx512 };
inline constexpr int kInstructionSets = 3;

/// The widest one that this processor has.
InstructionSet best_instruction_set();

}  // namespace vrank
