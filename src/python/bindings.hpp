// The parts of the module, and the types that its signatures show.
#pragma once

#include <nanobind/nanobind.h>

namespace vrank::python {

namespace nb = nanobind;

inline bool anything(PyObject* /*value*/) { return true; }

// Any object passes for these: we can say better than nanobind what is wrong with one. The names
// are those of _types.py.
class AnyArray : public nb::object {
  NB_OBJECT_DEFAULT(AnyArray, nb::object, "Array", anything)
};
class PackedArray : public nb::object {
  NB_OBJECT_DEFAULT(PackedArray, nb::object, "Array | Sequence[Array]", anything)
};
class Numbers : public nb::object {
  NB_OBJECT_DEFAULT(Numbers, nb::object, "Numbers", anything)
};
class OrderName : public nb::object {
  NB_OBJECT_DEFAULT(OrderName, nb::object, "Order", anything)
};
class AnyDType : public nb::object {
  NB_OBJECT_DEFAULT(AnyDType, nb::object, "DType", anything)
};
class Text : public nb::object {
  NB_OBJECT_DEFAULT(Text, nb::object, "str", anything)
};

void bind_collectives(nb::module_& module);
void bind_diagnosis(nb::module_& module);
void bind_sampling(nb::module_& module);

}  // namespace vrank::python
