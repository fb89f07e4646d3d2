#include "roster.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

namespace vrank::real {
namespace {

constexpr std::size_t kMostListed = 8;

/// As "rank 2" or "ranks 0-3, 7".
std::string name_ranks(const std::vector<int>& ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t at = 0, listed = 0; at < ranks.size(); ++at, ++listed) {
    if (listed == kMostListed) return fmt::format("{} and {} more", text, ranks.size() - at);
    const int first = ranks[at];
    while (at + 1 < ranks.size() && ranks[at + 1] == ranks[at] + 1) ++at;
    text += fmt::format("{}{}", listed == 0 ? "" : ", ", first);
    if (ranks[at] != first) text += fmt::format("-{}", ranks[at]);
  }
  return text;
}

}  // namespace

Seconds WakingClock::lap() {
  constexpr Seconds kLongestLap{0.25};
  const auto before = std::exchange(last_, std::chrono::steady_clock::now());
  return std::min<Seconds>(last_ - before, kLongestLap);
}

void Roster::hear(const Pulse& pulse) {
  Member& member = members_.try_emplace(pulse.process, Member{{}, now_, now_}).first->second;
  const Pulse before = std::exchange(member.pulse, pulse);
  if (pulse.presence != before.presence) arrived_ = moved_ = member.heard = member.worked = now_;
  if (pulse.beats != before.beats) member.heard = now_;
  if (pulse.work != before.work) member.worked = now_;
  // Libraries spin while they wait, so there the use of the CPU shows nothing.
  if (pulse.moves != before.moves || (pulse.work != before.work && !pulse.waiting)) moved_ = now_;
}

std::optional<std::string> Roster::death() const {
  const auto dead = [](const auto& entry) {
    return entry.second.pulse.presence == Presence::kDead;
  };
  return std::ranges::any_of(members_, dead) ? std::optional(account()) : std::nullopt;
}

std::optional<std::string> Roster::silence() const {
  const auto silent = [&](const auto& entry) { return silent_for(entry.second) >= limit_; };
  return std::ranges::any_of(members_, silent) ? std::optional(timed_out()) : std::nullopt;
}

std::optional<std::string> Roster::standstill() const {
  const auto waits = [](const auto& entry) { return entry.second.pulse.waiting; };
  if (now_ - moved_ < limit_ || std::ranges::none_of(members_, waits)) return std::nullopt;
  return timed_out();
}

std::optional<std::string> Roster::fault() const {
  if (auto message = death()) return message;
  if (auto message = silence()) return message;
  return standstill();
}

Seconds Roster::silent_for(const Member& member) const {
  // Many processes on few cores take long to start, but one after another.
  if (member.pulse.presence == Presence::kAbsent) return now_ - arrived_;
  return member.pulse.presence == Presence::kPresent ? now_ - member.heard : Seconds{};
}

std::pair<int, std::string> Roster::doing(const Member& member) const {
  const Pulse& pulse = member.pulse;
  const auto phrase = [](std::string_view word, const Label& label) {
    return label.text().empty() ? "" : fmt::format(" {} {}", word, label.text());
  };
  const std::string step = phrase(pulse.waiting ? "in" : "after", pulse.step);
  const std::string host = phrase("on", pulse.host);
  if (pulse.presence == Presence::kDead) return {0, "died" + step + host};
  if (pulse.presence == Presence::kLeft) return {4, "finished"};
  // Half the limit, because a standstill can begin a little before its cause is overdue.
  const bool silent = silent_for(member) >= limit_ / 2;
  if (pulse.presence == Presence::kAbsent) return {silent ? 1 : 4, "did not arrive"};
  if (silent) return {1, "stopped answering" + step + host};
  if (now_ - member.worked >= limit_ / 2) return {2, "slept" + step + host};
  return {3, (pulse.waiting ? "waited" : "computed") + step};
}

std::string Roster::account() const {
  std::map<std::pair<int, std::string>, std::vector<int>> groups;
  for (const auto& [process, member] : members_) groups[doing(member)].push_back(process);
  std::string text;
  std::size_t listed = 0;
  for (const auto& [what, ranks] : groups) {
    if (listed++ == kMostListed) return text + "; ...";
    text += fmt::format("{}{} {}", text.empty() ? "" : "; ", name_ranks(ranks), what.second);
  }
  return text;
}

std::string Roster::timed_out() const {
  return fmt::format("the timeout of {:g} s ran out: {}", limit_.count(), account());
}

}  // namespace vrank::real
