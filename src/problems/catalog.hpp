// The problems that there are, and what each one takes.
#pragma once

#include <vrank/problems/problem.hpp>

#include "input.hpp"

namespace vrank::problems {

enum class Family : std::uint8_t { kGeneral, kFixedOp, kMasked, kSampling };

struct Entry {
  std::string_view name;
  std::string_view about;
  Kind kind = Kind::kAllReduce;
  Family family = Family::kGeneral;
  std::string_view op = "sum";  ///< the default, where there is a choice
  Shape shape = {1024};
  DType dtype = DType::kFloat32;
};

inline constexpr Index kDefaultRanks = 4;

std::unique_ptr<Problem> make_collective_problem(const Entry& entry, const Request& request);
std::unique_ptr<Problem> make_sampling_problem(const Entry& entry, const Request& request);

/// A list as a value on which processes must agree. Every process gets it, so it is kept short.
std::string term_of(const std::vector<Index>& numbers);

/// The parts of a summary that are found in the same way for every problem.
Summary summarise(const Entry& entry, const Request& request, const Input& input, Index ranks,
                  const std::vector<files::TensorFile>& files);

/// Whether `elements` of a process's input are loaded once, before the first launch.
inline bool loads_up_front(Loading loading, const Backend& backend, const Source& source,
                           Index elements) {
  // A real process keeps more: it then meets bad input before any data moves.
  return loading == Loading::kUpFront ||
         elements <= source.tile_elements() * (backend.all() ? 32 : 1);
}

}  // namespace vrank::problems
