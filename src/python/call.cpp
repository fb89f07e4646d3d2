#include "call.hpp"

#include <fmt/format.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>

#include <vrank/error.hpp>

namespace vrank::python {
namespace {

void refuse_gradient(const Array& array) {
  if (!array.needs_gradient()) return;
  throw InputError(fmt::format(
      "{0} requires a gradient, which vrank cannot give; pass {0}.detach() or use torch.no_grad()",
      array.name));
}

/// A DLManagedTensor that owns its memory. Unlike nanobind's, it is freed without the GIL, which
/// JAX's threads cannot get once Python is exiting.
struct Exported {
  struct Managed {
    nb::dlpack::dltensor tensor;
    Exported* owner;
    void (*deleter)(Managed*) = [](Managed* self) { delete self->owner; };
  };
  Collectable memory;
  Shape shape;
  Managed managed = {{}, this};
};

/// Memory of our own, for a library that lets nobody write to its arrays.
nb::object own_array(packed::Engine& engine, int device, DType dtype, const Shape& shape,
                     std::byte*& data) {
  auto* exported = new Exported{{engine, element_count(shape) * size_of(dtype)}, shape};
  data = exported->memory.buffer.get();
  const nb::dlpack::device where = {
      device == kHost ? nb::device::cpu::value : nb::device::cuda::value, std::max(device, 0)};
  exported->managed.tensor = {.data = data,
                              .device = where,
                              .ndim = static_cast<std::int32_t>(shape.size()),
                              .dtype = to_dlpack(dtype),
                              .shape = exported->shape.data()};
  // Whoever takes the memory renames the capsule.
  const nb::object capsule =
      nb::steal(PyCapsule_New(&exported->managed, "dltensor", [](PyObject* self) {
        if (PyCapsule_IsValid(self, "dltensor") == 0) return;
        delete static_cast<Exported::Managed*>(PyCapsule_GetPointer(self, "dltensor"))->owner;
      }));
  return helper("Exported")(capsule, nb::make_tuple(where.device_type, where.device_id));
}

}  // namespace

Call::Call(nb::handle first, const char* name)
    : first_(first, name), lease_(first_.device, first_.library->current_stream(first_.device)) {
  refuse_gradient(first_);
}

const Array& Call::take(nb::handle value, const char* name) {
  const Array& array = others_.emplace_back(value, name);
  if (array.device != first_.device) {
    throw InputError(fmt::format("{} is on {}, but {} is on {}", name, device_name(array.device),
                                 first_.name, device_name(first_.device)));
  }
  if (array.device != kHost && array.library != first_.library) {
    throw InputError(
        fmt::format("{} and {} are arrays of different libraries, each with a stream of its own",
                    name, first_.name));
  }
  refuse_gradient(array);
  return array;
}

const Array& Call::dense(const Array& array, DType dtype) {
  if (array.dtype == dtype && array.is_dense()) return array;
  const Array& copy = others_.emplace_back(
      array.library->adapter.attr("dense")(array.object, name_of(dtype)), array.name);
  if (copy.dtype != dtype || !copy.is_dense()) {
    throw InputError(
        fmt::format("{} cannot be copied to {} in C order", array.name, name_of(dtype)));
  }
  return copy;
}

Groups Call::groups(const Array& array, Index axis) {
  if (const std::optional<Groups> in_place = array.groups(axis)) return *in_place;
  return *dense(array, array.dtype).groups(axis);
}

Output::Output(Call& call, nb::handle out, const char* name, DType dtype, const Shape& shape)
    : call_(call) {
  const Array& first = call.first();
  if (!out.is_none()) {
    if (Library::of(out) == nullptr) {
      throw nb::type_error(
          fmt::format("{} must be an array, not {}", name, nb::inst_name(out).c_str()).c_str());
    }
    out_ = &call.take(out, name);
    check(*out_, dtype, shape);
    data_ = out_->data;
    if (out_->is_dense()) return;
    if (out_->repeats()) {
      throw InputError(fmt::format("{} is broadcast: its elements share memory", name));
    }
  }
  Library& library = out_ != nullptr ? *out_->library : *first.library;
  if (library.immutable) {
    fresh_ = own_array(call.lease().engine(), first.device, dtype, shape, data_);
  } else {
    fresh_ = library.empty(first.device, dtype, shape);
    data_ = Array(fresh_, name).data;
  }
}

void Output::check(const Array& out, DType dtype, const Shape& shape) const {
  if (!out.writable) throw InputError(fmt::format("{} is read-only", out.name));
  if (out.dtype != dtype || !std::ranges::equal(out.extents, shape)) {
    throw InputError(fmt::format("{} is {} {}, but the result is {} {}", out.name,
                                 name_of(out.dtype), to_string(out.shape()), name_of(dtype),
                                 to_string(shape)));
  }
  const auto refuse_overlap = [&](const Array& other) {
    if (&other == &out || !out.overlaps(other)) return;
    throw InputError(fmt::format("{} overlaps {} in memory", out.name, other.name));
  };
  refuse_overlap(call_.first_);
  std::ranges::for_each(call_.others_, refuse_overlap);
}

nb::object Output::finish() {
  if (out_ == nullptr) {
    const Library& library = *call_.first().library;
    return library.immutable ? library.adapter.attr("adopt")(fresh_) : fresh_;
  }
  if (fresh_.is_valid()) {
    out_->object[nb::ellipsis()] = fresh_;
  } else {
    out_->library->mark_changed(out_->object);
  }
  return out_->object;
}

}  // namespace vrank::python
