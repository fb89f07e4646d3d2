#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <thread>

#include <vrank/real/mpi.hpp>

#include "../shared_memory.hpp"
#include "../watch/activity.hpp"
#include "wire.hpp"

// Makes an MPI call that may wait for other processes.
#define VRANK_WAIT(function, ...) (Step(Label(#function)), check(function(__VA_ARGS__), #function))

// Makes one that belongs to a collective, and so is named in its report.
#define VRANK_CALL(function, ...) (note(#function), VRANK_WAIT(function, __VA_ARGS__))

namespace vrank::real {
namespace {

using mpi::check;

constexpr int kDataTag = 0;
constexpr int kControlTag = 1;
constexpr Label kControlStep("vrank's own messages");

int as_int(Index count) { return static_cast<int>(count); }

struct Counts {
  explicit Counts(const Partition& parts) {
    for (Index part = 0; part < parts.parts(); ++part) {
      sizes.push_back(as_int(parts[part].size()));
      offsets.push_back(as_int(parts[part].begin));
    }
  }
  std::vector<int> sizes;
  std::vector<int> offsets;
};

class MpiCommunicator final : public HostCommunicator {
 public:
  /// Takes over `owned`.
  MpiCommunicator(MPI_Comm owned, int max_count) : comm_(owned), max_count_(max_count) {
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm_, &process_);
    MPI_Comm_size(comm_, &processes_);
    MPI_Comm host = MPI_COMM_NULL;
    VRANK_WAIT(MPI_Comm_split_type, comm_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_process_);
    MPI_Comm_size(host, &local_processes_);
    VRANK_WAIT(MPI_Comm_free, &host);
  }

  ~MpiCommunicator() override {
    // Freeing waits for the others, who may be in a collective that this process has just left.
    if (std::uncaught_exceptions() > 0) return;
    for (MPI_Win& window : windows_) {
      const Step step(Label("MPI_Win_free"));
      MPI_Win_free(&window);
    }
    const Step step(Label("MPI_Comm_free"));
    MPI_Comm_free(&comm_);
  }

  [[nodiscard]] std::string_view name() const override { return "MPI"; }
  [[nodiscard]] std::string version() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    std::string first(text.data(), std::strcspn(text.data(), ",\n"));
    std::ranges::replace(first, '\t', ' ');
    return first;
  }
  [[nodiscard]] int process() const override { return process_; }
  [[nodiscard]] int processes() const override { return processes_; }
  [[nodiscard]] int local_process() const override { return local_process_; }
  [[nodiscard]] int local_processes() const override { return local_processes_; }

  [[nodiscard]] bool offers(ops::Native op, DType dtype) const override {
    return mpi::builtin_op(op, dtype) != MPI_OP_NULL;
  }
  [[nodiscard]] bool offers_user_ops() const override { return true; }
  [[nodiscard]] bool offers_scan() const override { return true; }

  void reduce(const Pattern& pattern, const Wire& wire, const std::byte* in,
              std::byte* out) override {
    if (wire.user_op) note("MPI_Op_create");
    const mpi::Handles how(wire);
    const bool scatters = pattern.kind == Kind::kReduceScatter;
    if (scatters && pattern.columns <= max_count_) {
      const Counts counts(pattern.blocks);
      const Index offset = pattern.blocks[process_].begin * wire.element_size;
      const bool in_place = out == in + offset;
      VRANK_CALL(MPI_Reduce_scatter, in_place ? MPI_IN_PLACE : in, in_place ? out - offset : out,
                 counts.sizes.data(), how.type(), how.op(), comm_);
      // MPI leaves the block at the start of the buffer.
      if (in_place) std::memmove(out, in, pattern.blocks[process_].size() * wire.element_size);
      return;
    }
    // Past MPI's largest count, a reduce-scatter is a reduce for each block.
    for (int block = 0; block < (scatters ? processes_ : 1); ++block) {
      const Range columns = scatters ? pattern.blocks[block] : Range{0, pattern.columns};
      const int root = scatters ? block : as_int(pattern.root);
      for_each_call(columns, [&](Range part) {
        const void* from = in + part.begin * wire.element_size;
        std::byte* to = out + (part.begin - columns.begin) * wire.element_size;
        const bool holds = process_ == root || pattern.replicated() || pattern.kind == Kind::kScan;
        if (holds && from == to) from = MPI_IN_PLACE;
        const int count = as_int(part.size());
        if (pattern.kind == Kind::kAllReduce) {
          VRANK_CALL(MPI_Allreduce, from, to, count, how.type(), how.op(), comm_);
        } else if (pattern.kind == Kind::kScan) {
          VRANK_CALL(MPI_Scan, from, to, count, how.type(), how.op(), comm_);
        } else {
          VRANK_CALL(MPI_Reduce, from, process_ == root ? to : nullptr, count, how.type(), how.op(),
                     root, comm_);
        }
      });
    }
  }

  std::function<void()> bind_reduce(const Pattern& pattern, const Wire& wire, const std::byte* in,
                                    std::byte* out) override {
    if (pattern.kind != Kind::kAllReduce || wire.user_op || pattern.columns > max_count_)
      return Communicator::bind_reduce(pattern, wire, in, out);
    const mpi::Handles how(wire);
    return [this, from = in == out ? MPI_IN_PLACE : static_cast<const void*>(in), out,
            count = as_int(pattern.columns), type = how.type(),
            op = how.op()] { VRANK_CALL(MPI_Allreduce, from, out, count, type, op, comm_); };
  }

  void move(Kind kind, const Partition& bytes, int root, const std::byte* in,
            std::byte* out) override {
    if (kind == Kind::kBroadcast) {
      if (process_ == root && in != out) std::copy_n(in, bytes.total(), out);
      return for_each_call({0, bytes.total()}, [&](Range part) {
        VRANK_CALL(MPI_Bcast, out + part.begin, as_int(part.size()), MPI_BYTE, root, comm_);
      });
    }
    const bool even = bytes.is_even();
    // Uneven blocks of an all-to-all arrive once from every process.
    const Index reach = bytes.total() * (kind == Kind::kAllToAll && !even ? processes_ : 1);
    if (reach > max_count_) return move_by_messages(kind, bytes, root, in, out);
    const bool in_place = gathers(kind) && (kind == Kind::kAllGather || process_ == root) &&
                          in == out + bytes[process_].begin;
    const void* from = in_place ? MPI_IN_PLACE : in;
    const int own = as_int(bytes[process_].size());
    const bool stays = kind == Kind::kScatter && process_ == root && out == in + bytes[root].begin;
    void* to = stays ? MPI_IN_PLACE : out;
    if (even) {
      move_even(kind, own, root, from, to);
    } else {
      move_uneven(kind, Counts(bytes), own, root, from, to);
    }
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    std::vector<MPI_Request> requests;
    for (const Receive& message : receives) {
      for_each_slice({0, message.bytes}, max_count_, [&](Range part) {
        VRANK_CALL(MPI_Irecv, message.data + part.begin, as_int(part.size()), MPI_BYTE,
                   message.peer, kDataTag, comm_, &requests.emplace_back());
      });
    }
    for (const Send& message : sends) {
      for_each_slice({0, message.bytes}, max_count_, [&](Range part) {
        VRANK_CALL(MPI_Isend, message.data + part.begin, as_int(part.size()), MPI_BYTE,
                   message.peer, kDataTag, comm_, &requests.emplace_back());
      });
    }
    VRANK_WAIT(MPI_Waitall, as_int(std::ssize(requests)), requests.data(), MPI_STATUSES_IGNORE);
  }

  std::byte* share_memory(Index bytes) override {
    if (local_processes_ != processes_) return nullptr;
    constexpr Index kPage = 4096;
    std::byte* base = nullptr;
    MPI_Win window = MPI_WIN_NULL;
    // Open MPI wants a twentieth to spare.
    if (process_ == 0) require_shared_memory(bytes + bytes / 16 + 4 * kPage, "the ordered route");
    VRANK_WAIT(MPI_Win_allocate_shared, process_ == 0 ? bytes + kPage : 0, 1, MPI_INFO_NULL, comm_,
               static_cast<void*>(&base), &window);
    windows_.push_back(window);
    MPI_Aint size = 0;
    int unit = 0;
    check(MPI_Win_shared_query(window, 0, &size, &unit, static_cast<void*>(&base)),
          "MPI_Win_shared_query");
    // Each process maps whole pages, so all of them round up to the same byte.
    base += -reinterpret_cast<std::uintptr_t>(base) % kPage;
    if (process_ == 0) std::memset(base, 0, bytes);
    barrier();
    return base;
  }

  void note_shared_memory() override { note("MPI_Win_allocate_shared"); }

  void idle() override {
    int waiting = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, kDataTag, comm_, &waiting, MPI_STATUS_IGNORE);
    sched_yield();
  }

  void send(int to, std::span<const std::byte> bytes) override {
    for_each_slice({0, std::ssize(bytes)}, max_count_, [&](Range part) {
      const Step step(kControlStep);
      MPI_Request request = MPI_REQUEST_NULL;
      check(MPI_Isend(&bytes[part.begin], as_int(part.size()), MPI_BYTE, to, kControlTag, comm_,
                      &request),
            "MPI_Isend");
      wait_gently(request);
    });
  }

  void receive(int from, std::span<std::byte> bytes) override {
    for_each_slice({0, std::ssize(bytes)}, max_count_, [&](Range part) {
      const Step step(kControlStep);
      MPI_Request request = MPI_REQUEST_NULL;
      check(MPI_Irecv(&bytes[part.begin], as_int(part.size()), MPI_BYTE, from, kControlTag, comm_,
                      &request),
            "MPI_Irecv");
      wait_gently(request);
    });
  }

  void barrier() override { VRANK_WAIT(MPI_Barrier, comm_); }

  std::unique_ptr<HostCommunicator> split(int colour) override {
    MPI_Comm part = MPI_COMM_NULL;
    VRANK_WAIT(MPI_Comm_split, comm_, colour, process_, &part);
    return std::make_unique<MpiCommunicator>(part, max_count_);
  }

  [[noreturn]] void abort(int status) override {
    MPI_Abort(MPI_COMM_WORLD, status);
    std::_Exit(status);
  }

 private:
  /// As `for_each_slice`, but the library gets its call for zero elements too.
  template <class Visit>
  void for_each_call(Range range, Visit visit) const {
    if (range.empty()) return visit(range);
    for_each_slice(range, max_count_, visit);
  }

  void move_even(Kind kind, int count, int root, const void* in, void* out) {
    if (kind == Kind::kAllGather) {
      VRANK_CALL(MPI_Allgather, in, count, MPI_BYTE, out, count, MPI_BYTE, comm_);
    } else if (kind == Kind::kGather) {
      VRANK_CALL(MPI_Gather, in, count, MPI_BYTE, out, count, MPI_BYTE, root, comm_);
    } else if (kind == Kind::kScatter) {
      VRANK_CALL(MPI_Scatter, in, count, MPI_BYTE, out, count, MPI_BYTE, root, comm_);
    } else {
      VRANK_CALL(MPI_Alltoall, in, count, MPI_BYTE, out, count, MPI_BYTE, comm_);
    }
  }

  void move_uneven(Kind kind, const Counts& counts, int own, int root, const void* in, void* out) {
    const int* sizes = counts.sizes.data();
    const int* offsets = counts.offsets.data();
    if (kind == Kind::kAllGather) {
      VRANK_CALL(MPI_Allgatherv, in, own, MPI_BYTE, out, sizes, offsets, MPI_BYTE, comm_);
    } else if (kind == Kind::kGather) {
      VRANK_CALL(MPI_Gatherv, in, own, MPI_BYTE, out, sizes, offsets, MPI_BYTE, root, comm_);
    } else if (kind == Kind::kScatter) {
      VRANK_CALL(MPI_Scatterv, in, sizes, offsets, MPI_BYTE, out, own, MPI_BYTE, root, comm_);
    } else {
      const Counts arriving({Index{own} * processes_, processes_});
      VRANK_CALL(MPI_Alltoallv, in, sizes, offsets, MPI_BYTE, out, arriving.sizes.data(),
                 arriving.offsets.data(), MPI_BYTE, comm_);
    }
  }

  static void wait_gently(MPI_Request& request) {
    using std::chrono::steady_clock;
    const steady_clock::time_point start = steady_clock::now();
    for (int done = 0;
         check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test"), done == 0;) {
      // Oversleeps by a small part of the wait so far, at most.
      const auto waited = steady_clock::now() - start;
      if (waited > std::chrono::milliseconds(1)) {
        std::this_thread::sleep_for(
            std::min<steady_clock::duration>(waited / 16, std::chrono::milliseconds(2)));
      }
    }
  }

  MPI_Comm comm_;
  int max_count_;
  int process_ = 0;
  int processes_ = 1;
  int local_process_ = 0;
  int local_processes_ = 1;
  std::vector<MPI_Win> windows_;
};

}  // namespace

std::unique_ptr<HostCommunicator> wrap_mpi(MPI_Comm communicator, int max_count) {
  MPI_Comm own = MPI_COMM_NULL;
  VRANK_WAIT(MPI_Comm_dup, communicator, &own);
  return std::make_unique<MpiCommunicator>(own, max_count);
}

}  // namespace vrank::real
