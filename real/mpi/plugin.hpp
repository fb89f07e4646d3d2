// The program links no MPI, so that it starts anywhere. It loads a plug-in with this one entry.
#pragma once

#include <memory>

#include <vrank/real/communicator.hpp>

#include "../watch/activity.hpp"

namespace vrank::real {

using JoinWorld = void(Activity* activity, std::shared_ptr<HostCommunicator>* world);

}  // namespace vrank::real

extern "C" vrank::real::JoinWorld vrank_join_world;
