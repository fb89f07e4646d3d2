#include <fmt/format.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include <vrank/error.hpp>
#include <vrank/packed/importance.hpp>

#include "bindings.hpp"
#include "call.hpp"

namespace vrank::python {
namespace {

using namespace nb::literals;
using Results = std::pair<AnyArray, AnyArray>;

Results importance_sampling(const AnyArray& samples, const Numbers& mix_weights,
                            const Numbers& mix_mus, const Numbers& mix_stds, const Numbers& q_mu,
                            const Numbers& q_std, const std::optional<Results>& out) {
  Call call(samples, "samples");
  const Array& x = call.first();
  if (!is_float(x.dtype) || x.axes() != 2 || x.elements() == 0) {
    throw InputError(fmt::format("samples is {} {}, but must be floats (N, D), with both 1 or more",
                                 name_of(x.dtype), to_string(x.shape())));
  }
  const DType real = wide_dtype(x.dtype);
  const auto take = [&](nb::handle value, const char* name) -> const Array& {
    const bool listed = nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value);
    if (Library::of(listed && nb::len(value) > 0 ? nb::object(value[0]) : nb::borrow(value)) !=
        nullptr)
      return call.take(value, name);
    return call.take(x.library->adapter.attr("numbers")(value, name_of(real), x.object), name);
  };
  const Array& weights = take(mix_weights, "mix_weights");
  const Index components = std::max<Index>(1, weights.elements());
  const Index dimensions = x.extents[1];
  const auto data_of = [&](const Array& array, std::initializer_list<Index> shape) {
    if (!std::ranges::equal(array.extents, shape)) {
      throw InputError(fmt::format("{} has the shape {}, but K = {} and D = {} call for {}",
                                   array.name, to_string(array.shape()), components, dimensions,
                                   to_string(shape)));
    }
    return call.dense(array, real).data;
  };
  const packed::Sampling sampling = {
      x.dtype,
      x.extents[0],
      {components, dimensions, data_of(weights, {components}),
       data_of(take(mix_mus, "mix_mus"), {components, dimensions}),
       data_of(take(mix_stds, "mix_stds"), {components, dimensions}),
       data_of(take(q_mu, "q_mu"), {dimensions}), data_of(take(q_std, "q_std"), {dimensions})}};

  Resident source(call.groups(x, 0).first);
  const nb::handle none = Py_None;
  Output mean(call, out ? nb::handle(out->first) : none, "out[0]", x.dtype, {dimensions});
  Output ess(call, out ? nb::handle(out->second) : none, "out[1]", real, {});
  call.run(x.bytes() * components, [&](packed::Engine& engine) {
    packed::run(engine, sampling, source, mean.data(), ess.data());
  });
  return {nb::borrow<AnyArray>(mean.finish()), nb::borrow<AnyArray>(ess.finish())};
}

}  // namespace

void bind_sampling(nb::module_& module) {
  module.def(
      "importance_sampling", &importance_sampling, "samples"_a, "mix_weights"_a, "mix_mus"_a,
      "mix_stds"_a, "q_mu"_a, "q_std"_a, "out"_a = nb::none(),
      "The weighted mean (D) and the effective sample size () of samples (N, D).\n\n"
      "The target p is a mixture of K diagonal Gaussians: mix_weights (K), mix_mus (K, D) and\n"
      "mix_stds (K, D). The proposal q is one: q_mu (D) and q_std (D). With\n"
      "w = softmax(log p(x) - log q(x)), the results are sum(w * x) and 1 / sum(w * w).\n"
      "The model and the second result are in float32, or in float64 for float64 samples.");
}

}  // namespace vrank::python
