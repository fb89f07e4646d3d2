#include <vrank/packed/reduction.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include <vrank/error.hpp>

#include "builtin.hpp"

namespace vrank::packed {
namespace {

template <class T>
std::vector<Reduction> builtin_reductions() {
  std::vector<Reduction> reductions = cpu_reductions<sizeof(T)>(dtype_of<T>());
#ifdef VRANK_CUDA
  const auto kernels = cuda_kernels<sizeof(T)>(dtype_of<T>());
  for (std::size_t i = 0; i < reductions.size(); ++i) reductions[i].cuda = kernels[i];
#endif
  return reductions;
}

/// One line for each set of ops that take the same dtypes.
std::string sensible_pairs() {
  std::map<std::string_view, std::vector<std::string_view>> dtypes_of_op;
  for (const DType dtype : kDTypes) {
    for (const Reduction& op : reductions_on(dtype))
      dtypes_of_op[op.name].push_back(name_of(dtype));
  }
  std::map<std::vector<std::string_view>, std::vector<std::string_view>> ops_of_dtypes;
  for (const auto& [op, dtypes] : dtypes_of_op) ops_of_dtypes[dtypes].push_back(op);
  std::string text;
  for (const auto& [dtypes, ops] : ops_of_dtypes) {
    text += fmt::format("\n  {}: {}", fmt::join(ops, ", "), fmt::join(dtypes, " "));
  }
  return text;
}

}  // namespace

const std::vector<Reduction>& reductions_on(DType dtype) {
  return visit(dtype, []<class T>(std::type_identity<T>) -> const std::vector<Reduction>& {
    static const std::vector<Reduction> reductions = builtin_reductions<T>();
    return reductions;
  });
}

std::vector<std::string_view> op_names() {
  std::vector<std::string_view> names;
  for (const DType dtype : kDTypes) {
    for (const Reduction& op : reductions_on(dtype)) {
      if (std::ranges::count(names, op.name) == 0) names.push_back(op.name);
    }
  }
  return names;
}

const Reduction& find_reduction(std::string_view name, DType dtype) {
  const std::vector<Reduction>& reductions = reductions_on(dtype);
  const auto found = std::ranges::find(reductions, name, &Reduction::name);
  if (found == reductions.end()) {
    if (name == "avg") return find_reduction("mean", dtype);
    if (const auto names = op_names(); std::ranges::count(names, name) == 0)
      throw InputError(
          fmt::format("unknown op '{}'; the ops are {}", name, fmt::join(names, ", ")));
    throw InputError(fmt::format("there is no op '{}' on {}. These pairs make sense:{}", name,
                                 name_of(dtype), sensible_pairs()));
  }
  return *found;
}

}  // namespace vrank::packed
