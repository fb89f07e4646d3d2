// The command line, parsed.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <vrank/latency/bench.hpp>
#include <vrank/problems/request.hpp>

namespace vrank::cli {

enum class Command : std::uint8_t { kHelp, kRun, kVerify, kBench };

struct Options {
  Command command = Command::kHelp;
  std::string help;  ///< what kHelp prints
  std::vector<std::string> arguments;

  problems::Request request;
  std::vector<std::string> backends;  ///< those asked for by name
  std::vector<real::Route> routes;
  std::optional<Index> processes;
  std::optional<std::string> output;
  bool json = false;
  latency::BenchOptions bench;
};

/// Throws an InputError for bad usage.
Options parse(std::span<const std::string> arguments);

}  // namespace vrank::cli
