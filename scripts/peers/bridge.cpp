// Lets the peer benchmark call vrank on the very arrays that it gives to NumPy and PyTorch.
#include <functional>
#include <memory>

#include <vrank/packed/collective.hpp>
#include <vrank/packed/importance.hpp>

namespace {

using vrank::Index;

struct Call {
  std::unique_ptr<vrank::packed::Engine> engine;
  std::function<void(vrank::packed::Engine&)> run;
};

Call* make_call(bool on_gpu, void* stream, std::function<void(vrank::packed::Engine&)> run) {
  return new Call{on_gpu ? vrank::packed::make_cuda_engine({.stream = stream})
                         : vrank::packed::make_cpu_engine(),
                  std::move(run)};
}

}  // namespace

extern "C" {

/// An empty `op` only moves data. `mask` and `lengths` may be null.
Call* bridge_collective(bool on_gpu, void* stream, const char* dtype_name, Index ranks,
                        Index columns, const void* input, void* out, int kind, const char* op,
                        const std::uint8_t* mask, const Index* lengths) {
  const vrank::DType dtype = vrank::parse_dtype(dtype_name);
  const vrank::Pattern pattern(static_cast<vrank::Kind>(kind), ranks, columns);
  using vrank::packed::Collective;
  const Collective collective = *op == '\0'
                                    ? Collective(pattern, dtype)
                                    : Collective(pattern, vrank::packed::find_reduction(op, dtype));
  vrank::Rows rows = vrank::Rows::dense(input, ranks, columns, size_of(dtype));
  rows.mask = {mask, columns, lengths};
  return make_call(on_gpu, stream,
                   [=](auto& engine) { vrank::packed::run(engine, collective, rows, out); });
}

/// `model` holds the five arrays end to end.
Call* bridge_sampling(bool on_gpu, void* stream, const char* dtype_name, Index samples,
                      Index dimensions, const void* input, std::byte* mean, std::byte* ess,
                      Index components, const std::byte* model) {
  const vrank::DType dtype = vrank::parse_dtype(dtype_name);
  const vrank::packed::Sampling sampling = {
      dtype, samples, vrank::Model::end_to_end(components, dimensions, wide_dtype(dtype), model)};
  return make_call(on_gpu, stream, [=](auto& engine) {
    vrank::Resident source(vrank::Rows::dense(input, samples, dimensions, size_of(dtype)));
    vrank::packed::run(engine, sampling, source, mean, ess);
  });
}

void bridge_run(Call* call) { call->run(*call->engine); }
Index bridge_scratch_bytes(const Call* call) { return call->engine->scratch_bytes(); }
void bridge_free(Call* call) { delete call; }
}
