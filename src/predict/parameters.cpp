#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <vrank/predict/cluster.hpp>

namespace vrank::predict {

std::string Layout::name() const { return fmt::format("{}x{}", nodes, gpus); }

std::string_view name_of(Library library) { return library == Library::kNccl ? "nccl" : "mpi"; }

const std::array<ParameterInfo, kParameterCount>& parameter_table() {
  constexpr double kAny = 1e9;
  constexpr double kSlowest = 1e-6;
  static constexpr std::array<ParameterInfo, kParameterCount> kTable = {{
      {"launch_us", {{{6, 0.7}, {0.5, 1.5}}}, 0, kAny},
      {"network_launch_us", {{{4, 0.7}, {0.5, 1}}}, 0, kAny},
      {"issue_us", {{{3, 1.2}, {0.1, 1}}}, 0, kAny},
      {"intra_latency_us", {{{0.9, 0.7}, {0.4, 1}}}, 0, kAny},
      {"inter_latency_us", {{{5, 0.8}, {2, 1}}}, 0, kAny},
      {"gap", {{{0.2, 0.6}, {0.3, 0.6}}}, 0, 1},
      {"overlap", {{{0.01, 1.5}, {0.7, 0.7}}}, 0, 1},
      {"intra_rate", {{{250, 1.5}, {6, 1.5}}}, kSlowest, kAny},
      {"crowding", {{{0.02, 1.8}, {0.2, 1}}}, 0, 3},
      {"adapter_rate", {{{25, 1.2}, {8, 1.5}}}, kSlowest, kAny},
      {"adapter_scaling", {{{0.95, 0.25}, {0.3, 0.8}}}, 0, 1},
      {"line_rate", {{{0, 0}, {0, 0}}}, 0, kAny},
      {"copy", {{{0.4, 0.6}, {0.5, 0.6}}}, 0, kAny},
      {"tree_efficiency", {{{0.8, 0.3}, {0.5, 0.5}}}, kSlowest, 1},
      {"eager_cost", {{{3, 0.7}, {2, 0.8}}}, 0, kAny},
      {"bulk_hops", {{{5, 0.7}, {2, 0.8}}}, 0, kAny},
      {"bulk_setup_us", {{{25, 0.7}, {2, 1.2}}}, 0, kAny},
  }};
  return kTable;
}

Parameters typical_parameters(Library library) {
  Parameters parameters{};
  std::ranges::transform(parameter_table(), parameters.begin(),
                         [&](const ParameterInfo& info) { return info.prior(library).typical; });
  return parameters;
}

Links links_of(const Parameters& parameters, Layout layout) {
  const auto gpus = static_cast<double>(layout.gpus);
  const double adapters = parameters[kAdapterRate] * std::pow(gpus, parameters[kAdapterScaling]);
  return {parameters[kIntraLatency],
          parameters[kIntraRate] / std::pow(std::max(gpus / 2, 1.0), parameters[kCrowding]),
          parameters[kInterLatency],
          parameters[kLineRate] > 0 ? std::min(adapters, parameters[kLineRate]) : adapters};
}

}  // namespace vrank::predict
