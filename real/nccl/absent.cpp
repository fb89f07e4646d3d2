// Stands in for NCCL in a build without it.
#include <vrank/error.hpp>
#include <vrank/real/nccl.hpp>

namespace vrank::real {
namespace {

constexpr const char* kReason = "vrank was built without NCCL";

}  // namespace

void require_nccl() { throw BackendError(kReason); }

bool prepare_gpus(const HostCommunicator& /*world*/, std::span<const std::string> /*gpus*/) {
  throw BackendError(kReason);
}

std::unique_ptr<Communicator> make_nccl(HostCommunicator& /*bootstrap*/,
                                        packed::Engine& /*engine*/) {
  throw BackendError(kReason);
}

}  // namespace vrank::real
