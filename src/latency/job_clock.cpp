#include "job_clock.hpp"

#include <cmath>
#include <limits>
#include <span>

namespace vrank::latency {
namespace {

constexpr int kRoundTrips = 16;

}  // namespace

JobClock::JobClock(real::HostCommunicator* world) : world_(world) { synchronise(); }

void JobClock::synchronise() {
  // The processes of one host read one clock already.
  if (world_ == nullptr || world_->local_processes() == world_->processes()) return;
  earlier_ = later_;
  double stamp = 0;
  const auto bytes = std::as_writable_bytes(std::span(&stamp, 1));
  if (world_->process() == 0) {
    for (int peer = 1; peer < world_->processes(); ++peer) {
      for (int trip = 0; trip < kRoundTrips; ++trip) {
        world_->receive(peer, bytes);
        stamp = now_us();
        world_->send(peer, bytes);
      }
    }
    return;
  }
  // Process 0 read its clock near the middle of the quickest round trip.
  double quickest = std::numeric_limits<double>::infinity();
  for (int trip = 0; trip < kRoundTrips; ++trip) {
    const double sent = now_us();
    world_->send(0, bytes);
    world_->receive(0, bytes);
    const double took = now_us() - sent;
    if (took >= quickest) continue;
    quickest = took;
    later_ = {sent + took / 2, stamp - (sent + took / 2)};
  }
}

double JobClock::to_job(double local_us) const {
  if (later_.at == earlier_.at) return local_us;
  // Two clocks also run at different rates.
  const double part = (local_us - earlier_.at) / (later_.at - earlier_.at);
  return local_us + std::lerp(earlier_.offset, later_.offset, part);
}

}  // namespace vrank::latency
