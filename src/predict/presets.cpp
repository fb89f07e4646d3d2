#include <fmt/format.h>

#include <algorithm>

#include <vrank/error.hpp>

#include "basis.hpp"
#include "model.hpp"

namespace vrank::predict {
namespace {

struct Preset {
  struct Fit {
    Kind kind;
    Extent extent;
    Parameters parameters;
  };

  std::string_view name;
  std::string_view about;
  std::vector<Fit> fits;  ///< the first stands in for collectives that have none
};

const std::vector<Preset>& presets() {
  static const std::vector<Preset> all = {
#include "presets.inc"
  };
  return all;
}

const Preset& preset_called(const std::string& name) {
  const auto preset = std::ranges::find(presets(), name, &Preset::name);
  if (preset == presets().end()) {
    throw InputError(fmt::format("--system: without --from, '{}' must be one of the presets:{}",
                                 name, describe_presets()));
  }
  return *preset;
}

}  // namespace

Index gpus_of_preset(const std::string& name) {
  return preset_called(name).fits[0].extent.layouts.back().gpus;
}

std::string describe_presets() {
  std::string text;
  for (const Preset& preset : presets())
    text += fmt::format("\n  {:<14}{}", preset.name, preset.about);
  return text;
}

Basis load_preset(const std::string& name, Kind kind) {
  const Preset& preset = preset_called(name);
  const auto own = std::ranges::find(preset.fits, kind, &Preset::Fit::kind);
  const Preset::Fit& fit = own == preset.fits.end() ? preset.fits.front() : *own;
  Basis basis = {.origin = fmt::format("the preset {} ({})", name, preset.about),
                 .parameters = fit.parameters,
                 .scatter = fit.extent.misfit};
  for (const Layout layout : fit.extent.layouts) {
    const std::vector<Traffic> ways = candidates(fit.kind, layout, basis.library);
    for (Index size = fit.extent.least_bytes; size < 2 * fit.extent.most_bytes; size *= 2) {
      const double bytes = std::min(size, fit.extent.most_bytes);
      basis.samples.push_back(
          {{fit.kind, layout, bytes}, cost_of(ways, bytes, fit.parameters).time_us});
    }
  }
  return basis;
}

}  // namespace vrank::predict
