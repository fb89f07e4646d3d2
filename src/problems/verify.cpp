#include <vrank/problems/verify.hpp>

namespace vrank::problems {

std::vector<Case> verify(std::span<const std::unique_ptr<Problem>> problems, const Backend& backend,
                         std::span<const real::Route> routes, packed::Engine& reference) {
  std::vector<Case> cases;
  for (const auto& problem : problems) {
    for (const real::Route route : routes) {
      cases.push_back(
          {problem.get(), backend.kind().name, route, problem->obstacle(backend, route)});
      Case& result = cases.back();
      if (result.obstacle) continue;
      const auto execution = problem->prepare(backend, {route});
      execution->launch();
      backend.engine().wait();
      result.calls = execution->take_calls();
      result.finding = execution->judge(reference);
    }
  }
  return cases;
}

}  // namespace vrank::problems
