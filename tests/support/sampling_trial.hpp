// A seeded random model, with samples that fit it.
#pragma once

#include <vrank/oracle/judge.hpp>
#include <vrank/packed/importance.hpp>

#include "trial.hpp"

namespace vrank::testing {

struct SamplingTrial {
  SamplingTrial(Random& random, DType type, Index count, Index dimensions, Index components)
      : dtype(type), shape{components, dimensions}, samples(count), offset(random.below(2)) {
    const auto near = [&](double centre, double spread) {
      return centre +
             spread * static_cast<double>(static_cast<std::int64_t>(random.bits())) * 0x1p-63;
    };
    // Close enough to q, in any dimension, that many samples count.
    const double spread = 1 / std::sqrt(static_cast<double>(dimensions));
    visit(dtype, [&]<class T>(std::type_identity<T>) {
      if constexpr (Float<T>) {
        std::vector<Wide<T>> arrays;
        const auto append = [&](Index size, double centre, double width) {
          for (Index i = 0; i < size; ++i)
            arrays.push_back(static_cast<Wide<T>>(near(centre, width)));
        };
        append(components, 1, 0.5);
        if (components > 1 && random.one_in(3)) arrays[0] = 0;
        append(components * dimensions, 3, 2 * spread);
        append(components * dimensions, 1.5, spread / 2);
        append(dimensions, 3, spread);
        append(dimensions, 1.5, spread / 2);
        model = bytes_of(arrays);
        std::vector<T> values(offset + samples * dimensions);
        for (T& value : values) value = narrow<T>(static_cast<Wide<T>>(near(3, 3)));
        data = bytes_of(values);
      }
    });
  }

  [[nodiscard]] packed::Sampling sampling(const std::byte* arrays) const {
    return {dtype, samples,
            Model::end_to_end(shape.components, shape.dimensions, wide_dtype(dtype), arrays)};
  }
  [[nodiscard]] Rows rows(const std::byte* values) const {
    return Rows::dense(values + offset * size_of(dtype), samples, shape.dimensions, size_of(dtype));
  }

  using Results = std::pair<Bytes, Bytes>;
  using Work =
      std::function<void(const packed::Sampling&, const Rows&, std::byte* mean, std::byte* ess)>;

  [[nodiscard]] Results capture(packed::Engine& engine, const Work& work) const {
    const OnEngineMemory values(engine, data);
    const OnEngineMemory arrays(engine, model);
    const OnEngineMemory mean(engine, Bytes(shape.dimensions * size_of(dtype), std::byte{0xff}));
    const OnEngineMemory ess(engine, Bytes(size_of(wide_dtype(dtype)), std::byte{0xff}));
    work(sampling(arrays.get()), rows(values.get()), mean.get(), ess.get());
    return {mean.download(), ess.download()};
  }

  [[nodiscard]] Results run(packed::Engine& engine, Index tile = Index{1} << 40) const {
    return capture(engine, [&](const packed::Sampling& what, const Rows& all, std::byte* mean,
                               std::byte* ess) {
      Tiled source(all, tile, {0, samples});
      packed::run(engine, what, source, mean, ess);
    });
  }

  [[nodiscard]] oracle::Finding judge(const Results& results) const {
    Resident source(rows(data.data()));
    const auto& [mean, ess] = results;
    return oracle::judge_sampling(dtype, samples, sampling(model.data()).model, source,
                                  {mean.data(), mean.data()}, {ess.data(), ess.data()});
  }

  DType dtype;
  Model shape;
  Index samples;
  Index offset;
  Bytes model;
  Bytes data;
};

}  // namespace vrank::testing
