// The files that `verify` saves of a failure, and that `check` reads.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <vrank/problems/problem.hpp>

#include "input.hpp"

namespace vrank::problems {

/// Saves a failure into a folder on process 0, and gathers the arguments that check it. All
/// processes make each call, and all throw if one fails.
class FailureFiles {
 public:
  FailureFiles(real::HostCommunicator& world, std::filesystem::path folder, const Summary& summary)
      : world_(world), folder_(std::move(folder)), summary_(summary) {}

  /// The packed tensor, and its mask.
  void input(const Input& input);

  /// `fill` runs on process 0 alone.
  void tensors(const std::string& option, const std::string& name,
               const std::vector<TensorInfo>& tensors,
               const std::function<void(const Sink&)>& fill);
  void text(const std::string& option, const std::string& name, const std::string& text);
  void option(const std::string& option, const std::string& value);

  /// The whole result, in one file.
  void result(Execution& execution);

  /// A file for each process, whose copy is `own`.
  void copies(const std::vector<TensorInfo>& tensors, std::span<const std::byte> own);

  /// Also writes the arguments to check.txt, with paths from within the folder.
  std::vector<std::string> finish();

 private:
  struct Argument {
    std::string text;
    bool is_file = false;
  };
  /// `fill` runs on all processes.
  void write(const std::string& name, const std::vector<TensorInfo>& tensors,
             const std::function<void(const Sink&)>& fill);

  real::HostCommunicator& world_;
  std::filesystem::path folder_;
  const Summary& summary_;
  std::vector<Argument> arguments_ = {{"check"}, {summary_.name}};
};

}  // namespace vrank::problems
