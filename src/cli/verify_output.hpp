// What `verify` has found, as a table or as JSON.
#pragma once

#include <vrank/problems/verify.hpp>

#include "job.hpp"

namespace vrank::cli {

struct Verification {
  std::string_view virtual_backend;
  bool repeats = false;
  std::vector<problems::Case> cases;
  std::vector<std::string> libraries;
  bool shared_gpu = false;

  [[nodiscard]] oracle::Verdict worst() const;
};

void print(const Verification& report, const Job& job);

}  // namespace vrank::cli
