// Keeps the processes of a job in step when only some of them fail.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <vrank/error.hpp>
#include <vrank/real/communicator.hpp>

namespace vrank::problems {

/// Marks an error that every process of the job throws at once, so that all can leave in order.
struct Agreed {};

template <class Error>
struct AgreedError : Error, Agreed {
  using Error::Error;
};

/// Does `step`, which makes no collective call, once all processes are here. If it fails on any,
/// all throw an AgreedError with that process's message. Without a world, it just does the step.
void together(real::HostCommunicator* world, const std::function<void()>& step);

/// Named values on which all processes must agree before data moves.
using Terms = std::vector<std::pair<std::string, std::string>>;

/// Throws an AgreedError that names the first process to differ, and both values.
void agree_on(real::HostCommunicator& world, const Terms& terms);

}  // namespace vrank::problems
