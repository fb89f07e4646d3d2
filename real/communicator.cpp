#include <vrank/real/communicator.hpp>

#include <algorithm>
#include <cstring>

#include "watch/activity.hpp"

namespace vrank::real {
namespace {

void send_text(HostCommunicator& communicator, int to, std::string_view text) {
  const std::size_t size = text.size();
  communicator.send(to, std::as_bytes(std::span(&size, 1)));
  communicator.send(to, std::as_bytes(std::span(text)));
}

std::string receive_text(HostCommunicator& communicator, int from) {
  std::size_t size = 0;
  communicator.receive(from, std::as_writable_bytes(std::span(&size, 1)));
  std::string text(size, '\0');
  communicator.receive(from, std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace

void Communicator::note(const char* call) {
  const auto same = [&](const char* other) {
    return other == call || std::strcmp(other, call) == 0;
  };
  if (std::ranges::none_of(calls_, same)) calls_.push_back(call);
}

std::vector<std::string> Communicator::take_calls() {
  std::vector<std::string> calls(calls_.begin(), calls_.end());
  calls_.clear();
  return calls;
}

void Communicator::move_by_messages(Kind kind, const Partition& bytes, int root,
                                    const std::byte* in, std::byte* out) {
  const int self = process();
  const auto flows = [&](int from, int to) {
    if (kind == Kind::kGather) return to == root;
    return !has_root(kind) || from == root;
  };
  // Where a message starts in the sender's buffer, where in the receiver's, and its size.
  const auto layout = [&](int from, int to) -> std::array<Index, 3> {
    if (gathers(kind)) return {0, bytes[from].begin, bytes[from].size()};
    if (kind == Kind::kBroadcast) return {0, 0, bytes.total()};
    return {bytes[to].begin, kind == Kind::kScatter ? 0 : from * bytes[to].size(),
            bytes[to].size()};
  };
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (int peer = 0; peer < processes(); ++peer) {
    const auto outgoing = layout(self, peer);
    const auto incoming = layout(peer, self);
    if (peer == self && flows(self, self) && in + outgoing[0] == out + incoming[1]) continue;
    if (flows(self, peer)) sends.push_back({peer, in + outgoing[0], outgoing[2]});
    if (flows(peer, self)) receives.push_back({peer, out + incoming[1], incoming[2]});
  }
  exchange(sends, receives);
}

std::vector<std::string> HostCommunicator::share(std::string_view text) {
  activity()->halt_if_ending();
  // Gathered and handed back as one text: each part after its size.
  const std::size_t size = text.size();
  std::string all = std::string(reinterpret_cast<const char*>(&size), sizeof(size)).append(text);
  if (process() == 0) {
    for (int peer = 1; peer < processes(); ++peer) all += receive_text(*this, peer);
    for (int peer = 1; peer < processes(); ++peer) send_text(*this, peer, all);
  } else {
    send_text(*this, 0, all);
    all = receive_text(*this, 0);
  }
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < all.size(); at += sizeof(size) + texts.back().size()) {
    std::size_t length = 0;
    std::memcpy(&length, &all[at], sizeof(length));
    texts.push_back(all.substr(at + sizeof(length), length));
  }
  return texts;
}

}  // namespace vrank::real
