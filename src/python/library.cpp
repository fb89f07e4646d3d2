#include "library.hpp"

#include <nanobind/stl/string_view.h>

#include <list>

namespace vrank::python {

nb::object helper(const char* name) { return nb::module_::import_("vrank._libraries").attr(name); }

Library::Library(nb::object adapter)
    : adapter(std::move(adapter)),
      has_buffers(nb::cast<bool>(this->adapter.attr("has_buffers"))),
      immutable(nb::cast<bool>(this->adapter.attr("immutable"))) {
  const nb::object capsule = this->adapter.attr("exchange");
  if (capsule.is_none()) return;
  const auto* table =
      static_cast<const ExchangeTable*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (table == nullptr) throw nb::python_error();
  if (table->major_version == 1 && table->describe != nullptr) exchange = table;
}

Library* Library::of(nb::handle value) {
  // Never destroyed: by then there is no interpreter to hand the objects back to.
  static auto& libraries = *new std::list<Library>;
  static auto& by_type = *new std::map<PyObject*, Library*>;
  const nb::handle type = value.type();
  if (const auto known = by_type.find(type.ptr()); known != by_type.end()) return known->second;

  const nb::object adapter = helper("library_of")(type);
  Library* found = nullptr;
  for (Library& library : libraries) {
    if (library.adapter.is(adapter)) found = &library;
  }
  if (found == nullptr && !adapter.is_none()) found = &libraries.emplace_back(adapter);
  return by_type[type.inc_ref().ptr()] = found;
}

void* Library::current_stream(int device) const {
  if (device == kHost) return nullptr;
  if (exchange == nullptr) return PyLong_AsVoidPtr(adapter.attr("stream")(device).ptr());
  void* stream = nullptr;
  if (exchange->current_stream(nb::device::cuda::value, device, &stream) != 0) {
    throw nb::python_error();
  }
  return stream;
}

bool Library::is_negated(nb::handle array) const {
  return !is_neg_.is_none() && is_neg_(array).is(Py_True);
}

bool Library::needs_gradient(nb::handle array) const {
  if (requires_grad_.is_none()) return false;
  PyObject* property = requires_grad_.ptr();
  const nb::object value =
      nb::steal(Py_TYPE(property)->tp_descr_get(property, array.ptr(), nullptr));
  if (!value.is_valid()) throw nb::python_error();
  return value.is(Py_True) && nb::cast<bool>(adapter.attr("records_gradients")());
}

Index Library::storage_offset(nb::handle array) const {
  return storage_offset_.is_none() ? 0 : nb::cast<Index>(storage_offset_(array));
}

void Library::mark_changed(nb::handle array) const {
  if (!increment_version_.is_none()) increment_version_(nb::make_tuple(array));
}

nb::object Library::empty(int device, DType dtype, const Shape& shape) {
  nb::object& allocate = allocators_[{device, dtype}];
  if (!allocate.is_valid()) allocate = adapter.attr("allocator")(device, name_of(dtype));
  const nb::object extents = nb::steal(PyTuple_New(std::ssize(shape)));
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    PyTuple_SetItem(extents.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  }
  return allocate(extents);
}

}  // namespace vrank::python
