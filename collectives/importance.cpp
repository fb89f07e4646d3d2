#include <vrank/importance.hpp>

#include <cstring>

namespace vrank {

Model Model::end_to_end(Index components, Index dimensions, DType real, const std::byte* arrays) {
  const auto take = [&](Index count) {
    return std::exchange(arrays, arrays + count * size_of(real));
  };
  return {components,
          dimensions,
          take(components),
          take(components * dimensions),
          take(components * dimensions),
          take(dimensions),
          take(dimensions)};
}

WeightedState::WeightedState(Index dimensions) : entries_(weighted::kSamples + dimensions) {
  entries_[weighted::kShift] = -infinity<double>();
}

void WeightedState::shift_to(double shift) {
  const double factor = relative_weight(entries_[weighted::kShift], shift);
  entries_[weighted::kShift] = shift;
  for (Index at = weighted::kWeights; at < std::ssize(entries_); ++at) {
    entries_[at] *= weighted::entry_factor(at, factor);
  }
}

void WeightedState::merge(std::span<const double> other) {
  if (other[weighted::kShift] > entries_[weighted::kShift]) shift_to(other[weighted::kShift]);
  const double factor = relative_weight(other[weighted::kShift], entries_[weighted::kShift]);
  for (Index at = weighted::kWeights; at < std::ssize(entries_); ++at) {
    entries_[at] += other[at] * weighted::entry_factor(at, factor);
  }
}

void WeightedState::finish(DType dtype, std::byte* mean, std::byte* ess) const {
  visit_float(dtype, [&]<class T>(std::type_identity<T>) {
    const auto result = [&](Index at) {
      return static_cast<Wide<T>>(
          weighted::quotient(at, entries_[at], entries_[weighted::kWeights]));
    };
    for (Index at = weighted::kSamples; at < std::ssize(entries_); ++at, mean += sizeof(T)) {
      const T value = narrow<T>(result(at));
      std::memcpy(mean, &value, sizeof(value));
    }
    const auto size = narrow<Wide<T>>(result(weighted::kSquares));
    std::memcpy(ess, &size, sizeof(size));
  });
}

}  // namespace vrank
