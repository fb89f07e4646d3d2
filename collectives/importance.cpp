#include <vrank/importance.hpp>

#include <cstring>

namespace vrank {

Model Model::end_to_end(Index components, Index dimensions, DType real, const std::byte* arrays) {
  const auto take = [&](Index count) { return std::exchange(arrays, arrays + count * size_of(real)); };
  return {components, dimensions, take(components), take(components * dimensions),
          take(components * dimensions), take(dimensions), take(dimensions)};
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
  visit(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (Float<T>) {
      const double weights = entries_[weighted::kWeights];
      for (const double samples : std::span(entries_).subspan(weighted::kSamples)) {
        const T value = weighted::mean<T>(samples, weights);
        std::memcpy(mean, &value, sizeof(value));
        mean += sizeof(value);
      }
      const auto size = weighted::ess<T>(weights, entries_[weighted::kSquares]);
      std::memcpy(ess, &size, sizeof(size));
    }
  });
}

}  // namespace vrank
