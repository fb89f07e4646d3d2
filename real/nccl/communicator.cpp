#include <fmt/format.h>

#include <cstring>
#include <optional>
#include <set>

#include <vrank/error.hpp>
#include <vrank/real/local_settings.hpp>
#include <vrank/real/nccl.hpp>

#include "../watch/activity.hpp"
#include "api.hpp"
#include "bits.hpp"
#include "monitor.hpp"

// Makes an NCCL call that belongs to a collective, and so is named in its report.
#define VRANK_CALL(function, ...)                        \
  (note(#function), Step(last_call_ = Label(#function)), \
   VRANK_NCCL(function, __VA_ARGS__, comm_, stream_), monitor_->note_queued())

namespace vrank::real {
namespace {

using ops::Native;

std::optional<ncclDataType_t> type_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return ncclFloat16;
    case DType::kBFloat16: return ncclBfloat16;
    case DType::kFloat32: return ncclFloat32;
    case DType::kFloat64: return ncclFloat64;
    case DType::kInt8: return ncclInt8;
    case DType::kInt32: return ncclInt32;
    case DType::kInt64: return ncclInt64;
    case DType::kBool:
    case DType::kUInt8: return ncclUint8;
    case DType::kUInt32: return ncclUint32;
    case DType::kUInt64: return ncclUint64;
    default: return std::nullopt;
  }
}

bool is_bitwise(Native op) { return op == Native::kAnd || op == Native::kOr || op == Native::kXor; }

ncclRedOp_t op_of(Native op) {
  switch (op) {
    case Native::kProd: return ncclProd;
    case Native::kAnd:
    case Native::kMin: return ncclMin;
    case Native::kOr:
    case Native::kMax: return ncclMax;
    case Native::kAverage: return ncclAvg;
    default: return ncclSum;
  }
}

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(HostCommunicator& bootstrap, packed::Engine& engine)
      : engine_(engine),
        stream_(static_cast<cudaStream_t>(engine.stream())),
        process_(bootstrap.process()),
        processes_(bootstrap.processes()) {
    ncclUniqueId id = {};
    if (process_ == 0) VRANK_NCCL(ncclGetUniqueId, &id);
    const std::string first =
        bootstrap.share({id.internal, process_ == 0 ? sizeof(id) : 0}).front();
    std::memcpy(&id, first.data(), sizeof(id));
    const Step step(Label("ncclCommInitRank"));
    VRANK_NCCL(ncclCommInitRank, &comm_, processes_, id, process_);
    monitor_.emplace(comm_, stream_, process_);
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded, and has both functions
  ~NcclCommunicator() override {
    // Destroying waits for work that the others may never join.
    const bool failed = std::uncaught_exceptions() > 0;
    const Step step(Label(failed ? "ncclCommAbort" : "ncclCommDestroy"));
    monitor_.reset();
    (failed ? VRANK_NCCL_FUNCTION(ncclCommAbort) : VRANK_NCCL_FUNCTION(ncclCommDestroy))(comm_);
  }

  [[nodiscard]] std::string_view name() const override { return "NCCL"; }
  [[nodiscard]] std::string version() const override {
    int code = 0;
    VRANK_NCCL(ncclGetVersion, &code);
    return fmt::format("NCCL {}.{}.{}", code / 10000, code / 100 % 100, code % 100);
  }
  [[nodiscard]] int process() const override { return process_; }
  [[nodiscard]] int processes() const override { return processes_; }

  [[nodiscard]] bool offers(Native op, DType dtype) const override {
    return is_bitwise(op) || (op != Native::kNone && type_of(dtype));
  }
  [[nodiscard]] bool offers_user_ops() const override { return false; }
  [[nodiscard]] bool offers_scan() const override { return false; }

  void reduce(const Pattern& pattern, const Wire& wire, const std::byte* in,
              std::byte* out) override {
    if (!is_bitwise(wire.op)) {
      return reduce_as(pattern, {type_of(wire.dtype).value(), op_of(wire.op), 1, wire.element_size},
                       in, out);
    }
    const Index given = pattern.columns * wire.element_size;
    const Index held = pattern.held_by({process_, process_ + 1}).size() * wire.element_size;
    const packed::Scratch spread(engine_, 8 * given);
    const packed::Scratch reduced(engine_, 8 * held);
    nccl::spread_bits(in, given, spread.get(), stream_);
    reduce_as(pattern, {ncclUint8, op_of(wire.op), 8 * wire.element_size, 1}, spread.get(),
              reduced.get());
    nccl::collect_bits(reduced.get(), held, out, stream_);
  }

  void move(Kind kind, const Partition& bytes, int root, const std::byte* in,
            std::byte* out) override {
    if (kind == Kind::kBroadcast) {
      VRANK_CALL(ncclBroadcast, process_ == root ? in : out, out, bytes.total(), ncclUint8, root);
    } else if (kind == Kind::kAllGather && bytes.is_even()) {
      VRANK_CALL(ncclAllGather, in, out, bytes[0].size(), ncclUint8);
    } else {
      move_by_messages(kind, bytes, root, in, out);
    }
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    in_group([&] {
      for (const auto& [peer, data, bytes] : sends) {
        if (bytes > 0) VRANK_CALL(ncclSend, data, bytes, ncclUint8, peer);
      }
      for (const auto& [peer, data, bytes] : receives) {
        if (bytes > 0) VRANK_CALL(ncclRecv, data, bytes, ncclUint8, peer);
      }
    });
  }

 private:
  struct Encoding {
    ncclDataType_t type;
    ncclRedOp_t op;
    Index per_column;  ///< NCCL's elements
    Index size;        ///< of one of those
  };

  void reduce_as(const Pattern& pattern, const Encoding& as, const std::byte* in, std::byte* out) {
    const Index count = pattern.columns * as.per_column;
    if (pattern.kind == Kind::kAllReduce) {
      VRANK_CALL(ncclAllReduce, in, out, count, as.type, as.op);
    } else if (pattern.kind == Kind::kReduce) {
      VRANK_CALL(ncclReduce, in, out, count, as.type, as.op, static_cast<int>(pattern.root));
    } else if (pattern.blocks.is_even()) {
      VRANK_CALL(ncclReduceScatter, in, out, count / processes_, as.type, as.op);
    } else {
      // ncclReduceScatter takes equal counts only.
      in_group([&] {
        for (int owner = 0; owner < processes_; ++owner) {
          const Range block = pattern.blocks[owner];
          if (block.empty()) continue;
          VRANK_CALL(ncclReduce, in + block.begin * as.per_column * as.size, out,
                     block.size() * as.per_column, as.type, as.op, owner);
        }
      });
    }
  }

  template <class Calls>
  void in_group(Calls calls) {
    nccl::check(VRANK_NCCL_FUNCTION(ncclGroupStart)(), "ncclGroupStart");
    calls();
    const Step step(last_call_);
    nccl::check(VRANK_NCCL_FUNCTION(ncclGroupEnd)(), "ncclGroupEnd");
    monitor_->note_queued();
  }

  packed::Engine& engine_;
  cudaStream_t stream_;
  int process_;
  int processes_;
  ncclComm_t comm_ = nullptr;
  Label last_call_;
  std::optional<nccl::Monitor> monitor_;
};

}  // namespace

void require_nccl() {
  packed::cuda_device_count();
  nccl::find("ncclGetLastError");
}

bool prepare_gpus(const HostCommunicator& world, std::span<const std::string> gpus) {
  if (std::set(gpus.begin(), gpus.end()).size() == gpus.size()) return false;
  if (world.local_processes() != world.processes()) {
    throw InputError(
        "a host has more processes than GPUs; they can share one only in a job on a single host");
  }
  set_defaults(shared_gpu_settings(world.process()));
  return true;
}

std::unique_ptr<Communicator> make_nccl(HostCommunicator& bootstrap, packed::Engine& engine) {
  return std::make_unique<NcclCommunicator>(bootstrap, engine);
}

}  // namespace vrank::real
