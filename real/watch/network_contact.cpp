// Under a launcher of the user's, the first process asks the others for their pulses and judges
// them. They in turn watch only it.
#include <poll.h>

#include <thread>

#include "contact.hpp"
#include "line.hpp"

namespace vrank::real {
namespace {

/// A connection that closes says nothing of what the process was doing by then.
Pulse death_of(const Pulse& last) {
  return {.process = last.process, .presence = Presence::kDead, .host = last.host};
}

class Hub final : public Contact {
 public:
  Hub(std::vector<Line> lines, Seconds limit)
      : lines_(std::move(lines)), period_(std::min(limit / 8, Seconds(0.5))), roster_(limit) {
    for (int process = 1; process <= std::ssize(lines_); ++process)
      roster_.hear(last_.emplace_back(Pulse{process, Presence::kPresent}));
  }

  std::optional<Failure> attend(const Pulse& own) override {
    const Seconds lap = clock_.lap();
    roster_.pass(lap);
    roster_.hear(own);
    if (auto failure = listen()) return failure;
    const auto fault = roster_.fault();
    since_asked_ += lap;
    if (since_asked_ >= period_ || fault || own.presence == Presence::kLeft) {
      since_asked_ = {};
      for (Line& line : lines_) line.send({own});
    }
    // A few more beats bring fresh pulses for the message.
    constexpr int kBeatsToConfirm = 4;
    failing_for_ = fault ? failing_for_ + 1 : 0;
    if (failing_for_ < kBeatsToConfirm) return std::nullopt;
    return Failure{.message = *fault};
  }

  bool announce(const Failure& failure) override {
    for (Line& line : lines_) line.send({.status = failure.status});
    return !failure.message.empty();
  }

 private:
  std::optional<Failure> listen() {
    std::vector<pollfd> events;
    events.reserve(lines_.size());
    for (const Line& line : lines_) events.push_back({line.descriptor(), POLLIN});
    poll(events.data(), events.size(), 0);
    std::optional<Failure> failure;
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (events[i].revents == 0) continue;
      while (auto packet = lines_[i].receive()) {
        if (packet->status == 0) {
          roster_.hear(last_[i] = packet->pulse);
        } else if (!failure) {
          failure = {packet->status, std::move(packet->text)};
        }
      }
      if (lines_[i].closed() && last_[i].presence != Presence::kLeft)
        roster_.hear(death_of(last_[i]));
    }
    // After a death, the errors of the others are only its echo.
    if (failure && !failure->message.empty())
      failure->message = roster_.death().value_or(failure->message);
    return failure;
  }

  std::vector<Line> lines_;
  std::vector<Pulse> last_;
  Seconds period_;
  Seconds since_asked_ = period_;
  int failing_for_ = 0;
  WakingClock clock_;
  Roster roster_;
};

class Spoke final : public Contact {
 public:
  Spoke(Line line, Seconds limit) : line_(std::move(line)), limit_(limit), roster_(limit) {
    roster_.hear(hub_);
  }

  std::optional<Failure> attend(const Pulse& own) override {
    if (alone_) return alone_->attend(own);
    roster_.pass(clock_.lap());
    roster_.hear(own);
    bool asked = own.presence == Presence::kLeft;
    while (const auto packet = line_.receive()) {
      if (packet->status != 0) return Failure{packet->status};
      roster_.hear(hub_ = packet->pulse);
      asked = true;
    }
    if (asked) line_.send({own});
    if (hub_.presence == Presence::kLeft) {
      alone_ = make_lone_contact(limit_);
      return std::nullopt;
    }
    if (line_.closed()) roster_.hear(death_of(hub_));
    const auto fault = line_.closed() ? roster_.death() : roster_.silence();
    if (!fault) return std::nullopt;
    hub_lost_ = true;
    // Process 1 speaks in its place. A silent hub may only be cut off, and then it speaks first.
    const Seconds delay(own.process > 1 ? 2 : line_.closed() ? 0 : 0.75);
    return Failure{.message = *fault, .delay = delay};
  }

  bool announce(const Failure& failure) override {
    if (failure.message.empty()) return false;
    line_.send({.status = failure.status, .text = hub_lost_ ? "" : failure.message});
    constexpr int kBeatsForAnAnswer = 40;
    for (int beat = 0; beat < kBeatsForAnAnswer && !hub_lost_ && !line_.closed(); ++beat) {
      std::this_thread::sleep_for(kBeat);
      while (const auto packet = line_.receive()) {
        if (packet->status != 0) return false;
      }
    }
    return true;
  }

 private:
  Line line_;
  Seconds limit_;
  WakingClock clock_;
  Roster roster_;
  Pulse hub_ = {0, Presence::kPresent};
  bool hub_lost_ = false;
  std::unique_ptr<Contact> alone_;  ///< once the hub has finished
};

}  // namespace

std::unique_ptr<Contact> make_network_contact(HostCommunicator& world, Seconds limit) {
  limit = Seconds(std::stod(world.share(std::to_string(limit.count())).front()));
  std::vector<Line> lines = connect_to_first(world);
  if (lines.empty()) return nullptr;
  if (world.process() == 0) return std::make_unique<Hub>(std::move(lines), limit);
  return std::make_unique<Spoke>(std::move(lines.front()), limit);
}

}  // namespace vrank::real
