#include <vrank/problems/agreement.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <new>

namespace vrank::problems {

void together(real::HostCommunicator* world, const std::function<void()>& step) {
  if (world == nullptr) return step();
  // A step may publish a result, which must not happen while a process is stuck in making it.
  world->share("");
  // The first character tells the kind of error.
  std::string failure;
  try {
    step();
  } catch (const InputError& error) {
    failure = fmt::format("i{}", error.what());
  } catch (const std::bad_alloc&) {
    failure = "bout of host memory";
  } catch (const std::exception& error) {
    failure = fmt::format("b{}", error.what());
  }
  const std::vector<std::string> failures = world->share(failure);
  const auto first = std::ranges::find_if_not(failures, &std::string::empty);
  if (first == failures.end()) return;
  std::string message = first->substr(1);
  if (std::ranges::count(failures, *first) != std::ssize(failures)) {
    message = fmt::format("on rank {}: {}", first - failures.begin(), message);
  }
  if (first->front() == 'i') throw AgreedError<InputError>(message);
  throw AgreedError<BackendError>(message);
}

void agree_on(real::HostCommunicator& world, const Terms& terms) {
  std::string joined;
  for (const auto& [name, value] : terms) joined += fmt::format("{} {}\n", name, value);
  const std::vector<std::string> all = world.share(joined);
  const auto other =
      std::ranges::find_if(all, [&](const std::string& text) { return text != all[0]; });
  if (other == all.end()) return;
  const auto at = std::ranges::mismatch(all[0], *other).in1 - all[0].begin();
  const std::size_t start = at == 0 ? 0 : all[0].rfind('\n', at - 1) + 1;
  const auto line = [&](const std::string& text) {
    if (start == text.size()) return std::string("nothing more");
    return text.substr(start, text.find('\n', start) - start);
  };
  throw AgreedError<InputError>(fmt::format("the ranks disagree: rank {} has {}, but rank 0 has {}",
                                            other - all.begin(), line(*other), line(all[0])));
}

}  // namespace vrank::problems
