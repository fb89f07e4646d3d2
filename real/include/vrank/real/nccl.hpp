// NCCL, loaded at run time.
#pragma once

#include <memory>

#include <vrank/packed/engine.hpp>
#include <vrank/real/communicator.hpp>

namespace vrank::real {

/// Throws a BackendError that says why NCCL cannot be used.
void require_nccl();

/// Whether any two of `gpus`, one a process, are the same. If so, this sets the variables under
/// which NCCL accepts that, but for those that the user has set. Call it before the first
/// `make_nccl`.
bool prepare_gpus(const HostCommunicator& world, std::span<const std::string> gpus);

/// An NCCL communicator over the same processes, on the engine's GPU and stream.
std::unique_ptr<Communicator> make_nccl(HostCommunicator& bootstrap, packed::Engine& engine);

}  // namespace vrank::real
