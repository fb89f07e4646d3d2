#include "contact.hpp"

namespace vrank::real {
namespace {

class BoardContact final : public Contact {
 public:
  explicit BoardContact(Board& board) : board_(board) {}

  std::optional<Failure> attend(const Pulse& /*own*/) override {
    if (activity()->ending) return Failure{};
    if (is_supervised()) return std::nullopt;
    board_.remove_folders();
    return Failure{};
  }

  bool announce(const Failure& failure) override {
    if (!failure.message.empty()) board_.fail(failure.status, failure.message);
    return false;
  }

 private:
  Board& board_;
};

class LoneContact final : public Contact {
 public:
  explicit LoneContact(Seconds limit) : roster_(limit) {}

  std::optional<Failure> attend(const Pulse& own) override {
    roster_.pass(clock_.lap());
    roster_.hear(own);
    const auto message = roster_.standstill();
    if (!message) return std::nullopt;
    // Launchers take a second to end a job.
    return Failure{.message = *message + "; nothing is known of the other ranks",
                   .delay = std::min(own.process, 2) * Seconds(1.2)};
  }

  bool announce(const Failure& /*failure*/) override { return true; }

 private:
  WakingClock clock_;
  Roster roster_;
};

}  // namespace

std::unique_ptr<Contact> make_board_contact(Board& board) {
  return std::make_unique<BoardContact>(board);
}

std::unique_ptr<Contact> make_lone_contact(Seconds limit) {
  return std::make_unique<LoneContact>(limit);
}

}  // namespace vrank::real
