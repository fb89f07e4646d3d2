// What vrank asks of a communication library. MPI and NCCL each implement this, and know nothing of
// problems or routes.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/ops.hpp>
#include <vrank/pattern.hpp>

namespace vrank::real {

/// The elements that a library reduces, and how.
struct Wire {
  DType dtype = DType::kFloat32;
  ops::Native op = ops::Native::kNone;
  Index element_size = 0;
  /// If set, stands in for `dtype` and `op`: right = combine(left, right).
  std::function<void(const std::byte* left, std::byte* right, Index count)> user_op;
};

template <class Byte>
struct Message {
  int peer = 0;
  Byte* data = nullptr;
  Index bytes = 0;
};
using Send = Message<const std::byte>;
using Receive = Message<std::byte>;

/// A group of processes. Each call is made by all of them, unless it says otherwise.
class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual std::string version() const = 0;
  [[nodiscard]] virtual int process() const = 0;
  [[nodiscard]] virtual int processes() const = 0;

  [[nodiscard]] virtual bool offers(ops::Native op, DType dtype) const = 0;
  [[nodiscard]] virtual bool offers_user_ops() const = 0;
  [[nodiscard]] virtual bool offers_scan() const = 0;

  /// The library's own reducing collective. The pattern has a rank for each process. In place,
  /// `out` is `in`, or in a reduce-scatter this process's block of it.
  virtual void reduce(const Pattern& pattern, const Wire& wire, const std::byte* in,
                      std::byte* out) = 0;

  /// `reduce`, with its arguments worked out once for many calls.
  virtual std::function<void()> bind_reduce(const Pattern& pattern, const Wire& wire,
                                            const std::byte* in, std::byte* out) {
    return [this, &pattern, wire, in, out] { reduce(pattern, wire, in, out); };
  }

  /// The library's own moving collective, with one block of `bytes` for each process; a broadcast
  /// sends them all. In place, the shorter of `in` and `out` is this process's block of the longer.
  virtual void move(Kind kind, const Partition& bytes, int root, const std::byte* in,
                    std::byte* out) = 0;

  /// Point to point, all at once. Empty messages are left out on both sides.
  virtual void exchange(std::span<const Send> sends, std::span<const Receive> receives) = 0;

  /// Zeroed memory that all the processes share and that lives as long as the communicator, or
  /// null where there can be none.
  virtual std::byte* share_memory(Index /*bytes*/) { return nullptr; }

  /// Counts that memory among the calls of the present collective.
  virtual void note_shared_memory() {}

  /// Lets the library make progress while this process waits in shared memory.
  virtual void idle() {}

  /// The library calls made since the last time that this was asked, each named once.
  std::vector<std::string> take_calls();

 protected:
  void note(const char* call);

  /// `move` as point-to-point messages, for shapes that a library's own collective cannot take.
  void move_by_messages(Kind kind, const Partition& bytes, int root, const std::byte* in,
                        std::byte* out);

 private:
  std::vector<const char*> calls_;
};

/// A communicator on host memory, which also carries vrank's own messages. Those go point to
/// point, so that a broken collective cannot hide its own failure.
class HostCommunicator : public Communicator {
 public:
  /// Both are local calls. They sleep if they wait long, and leave the cores to those at work.
  virtual void send(int to, std::span<const std::byte> bytes) = 0;
  virtual void receive(int from, std::span<std::byte> bytes) = 0;

  virtual void barrier() = 0;

  /// The processes of one colour, in their present order.
  virtual std::unique_ptr<HostCommunicator> split(int colour) = 0;

  /// This process's number among those on its host, and how many those are.
  [[nodiscard]] virtual int local_process() const = 0;
  [[nodiscard]] virtual int local_processes() const = 0;

  /// Ends every process. A local call.
  [[noreturn]] virtual void abort(int status) = 0;

  /// Every process's text, in order.
  std::vector<std::string> share(std::string_view text);
};

/// Every process's values, in order. Without a world, there is just this process.
template <class T>
  requires std::is_trivially_copyable_v<T>
std::vector<std::vector<T>> share_values(HostCommunicator* world, const std::vector<T>& own) {
  if (world == nullptr) return {own};
  std::vector<std::vector<T>> all;
  for (const std::string& bytes :
       world->share({reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T)})) {
    bytes.copy(reinterpret_cast<char*>(all.emplace_back(bytes.size() / sizeof(T)).data()),
               bytes.size());
  }
  return all;
}

/// The same, end to end.
template <class T>
std::vector<T> join_values(HostCommunicator* world, const std::vector<T>& own) {
  std::vector<T> all;
  for (const std::vector<T>& part : share_values(world, own))
    all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace vrank::real
