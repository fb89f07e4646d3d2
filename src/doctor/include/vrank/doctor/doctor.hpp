// What is installed, and where it departs from the defined answer.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/problems/backend.hpp>

namespace vrank::doctor {

/// Holds every value of every dtype.
using Number = long double;

enum class Severity : std::uint8_t {
  kOpen,  ///< the library's standard or manual allows it
  kBug,
};

/// The trials of one trap that failed, and one of them in full.
struct Finding {
  std::string_view name;
  Severity severity = Severity::kBug;
  std::string_view why;
  Index trials = 0;
  Index failed = 0;
  std::vector<std::string> types;  ///< of those that failed

  std::string call;
  std::string_view op;  ///< empty where data only moves
  DType dtype = DType::kFloat32;
  std::string type;  ///< the dtype, or the library's own name for a C type
  int ranks = 0;
  Index count = 0;  ///< elements a rank
  bool in_place = false;
  std::string failure;  ///< how the call ended the job, if it did; then the rest is not set

  int rank = 0;               ///< the first to hold a wrong element
  Index index = 0;            ///< in that rank's buffer; may lie outside it
  Index wrong = 0;            ///< elements of that rank
  Index elements = 0;         ///< in that rank's result
  std::vector<Number> input;  ///< each rank's part in that element; empty if nothing is reduced
  Number expected = 0;
  Number got = 0;
};

struct Examination {
  std::string_view backend;
  bool available = false;
  bool broken = false;  ///< it is installed, but did not start
  std::string version;
  std::string reason;  ///< why it is not available
  std::string advice;

  int ranks = 0;  ///< 0 if no trap was run
  Index trials = 0;
  std::vector<std::string_view> passed;
  std::vector<std::string_view> not_run;  ///< traps that need more ranks, or what the library lacks
  std::vector<Finding> findings;
};

/// Whether a backend is there. Starts no real one, and so does not know its version.
Examination look_for(const problems::BackendKind& kind);

/// For a backend that is installed, but has failed to start.
Examination broken(const problems::BackendKind& kind, std::string reason);

/// Throws an InputError that lists the traps, unless this is one.
void require_trap(std::string_view name);

/// Runs a real backend through the traps. Called by all of `world`.
Examination examine(const problems::BackendKind& kind,
                    const std::shared_ptr<real::HostCommunicator>& world,
                    std::span<const std::string> skipped = {});

/// As `real::relaunch`, for a program that calls `examine`. If a trial ends the job, the job is
/// started again; if the same trial ends it again, `examine` reports that and leaves the trial out.
int relaunch(int processes, std::span<const std::string> arguments);

}  // namespace vrank::doctor
