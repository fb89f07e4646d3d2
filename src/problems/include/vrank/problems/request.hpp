#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <vrank/diagnosis/orders.hpp>
#include <vrank/tensor.hpp>

namespace vrank::problems {

/// A problem as the user states it. Whatever is left out gets the problem's default.
struct Request {
  std::string problem;
  std::vector<std::string> files;  ///< one packed, or one a rank; none generates the input

  std::optional<Index> ranks;
  std::optional<Index> processes;  ///< stands in for the default number of ranks
  std::optional<Shape> shape;
  std::optional<DType> dtype;
  std::optional<std::uint64_t> seed;
  std::optional<Distribution> distribution;

  std::optional<std::string> op;
  std::optional<Index> root;
  std::optional<std::vector<Index>> counts;
  std::optional<Shape> mesh;
  std::optional<Index> axis;
  diagnosis::RoundingRequest rounding;

  std::optional<std::string> mask;
  std::optional<std::vector<Index>> lengths;

  std::optional<std::string> model;
  std::optional<Index> components;
};

}  // namespace vrank::problems
