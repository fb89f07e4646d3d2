#include "array.hpp"

#include <fmt/format.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>

#include <vrank/error.hpp>

namespace vrank::python {
namespace {

constexpr nb::dlpack::dtype describe(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_float(dtype) ? Code::Float : is_signed_integer(dtype) ? Code::Int : Code::UInt;
  if (dtype == DType::kBFloat16) code = Code::Bfloat;
  if (dtype == DType::kBool) code = Code::Bool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

constexpr auto kDescriptions = [] {
  std::array<nb::dlpack::dtype, kDTypes.size()> all;
  std::ranges::transform(kDTypes, all.begin(), describe);
  return all;
}();

}  // namespace

DType take_dtype(nb::handle dtype) {
  return parse_dtype(nb::cast<std::string_view>(helper("dtype_name")(dtype)));
}

nb::dlpack::dtype to_dlpack(DType dtype) { return describe(dtype); }

std::string device_name(int device) {
  return device == kHost ? "the CPU" : fmt::format("GPU {}", device);
}

Array::Array(nb::handle value, const char* name)
    : name(name), object(nb::borrow(value)), library(Library::of(value)) {
  if (library == nullptr) {
    object = helper("pack")(value, name);
    library = Library::of(object);
  }
  if (library->has_buffers) {
    read_buffer();
    return;
  }
  nb::dlpack::dltensor tensor;
  try {
    tensor = export_dlpack();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError) && !error.matches(PyExc_BufferError)) throw;
    take_dtype(object.attr("dtype"));  // the likeliest cause has a better message
    const std::string why = nb::str(error.value()).c_str();
    throw InputError(
        fmt::format("{} is no plain array in memory: {}", name, why.substr(0, why.find('\n'))));
  }
  read_dlpack(tensor);
  writable = !library->immutable;
  negated_ = is_float(dtype) && library->is_negated(object);
}

nb::dlpack::dltensor Array::export_dlpack() {
  if (library->exchange != nullptr) {
    nb::dlpack::dltensor tensor;
    if (library->exchange->describe(object.ptr(), &tensor) != 0) throw nb::python_error();
    return tensor;
  }
  const auto& held = capsule_.emplace(
      nb::cast<nb::ndarray<nb::ro>>(library->adapter.attr("export")(object), false));
  return {.data = const_cast<void*>(held.data()),
          .device = {held.device_type(), held.device_id()},
          .ndim = static_cast<std::int32_t>(held.ndim()),
          .dtype = held.dtype(),
          .shape = const_cast<Index*>(held.shape_ptr()),
          .strides = const_cast<Index*>(held.stride_ptr())};
}

void Array::read_buffer() {
  // The buffer's own format cannot say bfloat16.
  static const nb::handle attribute = PyUnicode_InternFromString("dtype");
  static const nb::handle known = PyDict_New();
  const nb::object key = object.attr(attribute);
  if (PyObject* number = PyDict_GetItem(known.ptr(), key.ptr())) {
    dtype = static_cast<DType>(PyLong_AsLong(number));
  } else {
    dtype = take_dtype(key);
    known[key] = static_cast<int>(dtype);
  }
  if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_STRIDES) != 0) throw nb::python_error();
  data = static_cast<std::byte*>(buffer_.buf);
  writable = buffer_.readonly == 0;
  extents = {buffer_.shape, static_cast<std::size_t>(buffer_.ndim)};
  strides_ = buffer_.strides;
}

void Array::read_dlpack(const nb::dlpack::dltensor& tensor) {
  const auto* found = std::ranges::find(kDescriptions, tensor.dtype);
  dtype = found != kDescriptions.end() ? kDTypes.at(found - kDescriptions.begin())
                                       : take_dtype(object.attr("dtype"));
  switch (tensor.device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value: break;
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: device = tensor.device.device_id; break;
    default: throw InputError(fmt::format("{} is neither on the CPU nor on an NVIDIA GPU", name));
  }
  extents = {tensor.shape, static_cast<std::size_t>(tensor.ndim)};
  // A view of freed storage, as FSDP leaves them, points to its own offset. Asking costs time, so
  // only addresses that are low enough to be one are asked about.
  constexpr std::uintptr_t kLargestOffset = std::uintptr_t{1} << 36;
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data);
  if (address < kLargestOffset && elements() > 0 &&
      (address == 0 ||
       (library->storage_offset(object) * size_of(dtype) == static_cast<Index>(address)))) {
    throw InputError(fmt::format("{} has no memory behind it", name));
  }
  data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  strides_ = tensor.strides;
  stride_bytes_ = size_of(dtype);
}

Index Array::elements(Range axes) const {
  Index count = 1;
  for (Index axis = axes.begin; axis < axes.end; ++axis) count *= extents[axis];
  return count;
}

Index Array::rank_axis(Index axis) const {
  if (axis >= -axes() && axis < axes()) return axis < 0 ? axis + axes() : axis;
  throw InputError(fmt::format("{} has the shape {}, and so no axis {} for the ranks", name,
                               to_string(shape()), axis));
}

Index Array::stride(Index axis) const {
  // Wraps, and so undoes an exporter's unsigned division of a negative stride.
  return static_cast<Index>(static_cast<std::uint64_t>(strides_[axis]) * stride_bytes_);
}

std::optional<Index> Array::step(Range axes, Index alone) const {
  Index step = alone;
  Index count = 1;
  for (Index axis = axes.end - 1; axis >= axes.begin; count *= extents[axis--]) {
    if (extents[axis] == 1) continue;
    if (count == 1) step = stride(axis);
    if (stride(axis) != step * count) return std::nullopt;
  }
  return step;
}

bool Array::is_plain() const {
  return !negated_ && (reinterpret_cast<std::uintptr_t>(data) & (size_of(dtype) - 1)) == 0;
}

bool Array::is_dense() const {
  const Index size = size_of(dtype);
  return elements() == 0 || (is_plain() && step({0, axes()}, size) == size);
}

std::optional<Groups> Array::groups(Index axis) const {
  const Index size = size_of(dtype);
  const Range row = {axis + 1, axes()};
  Groups groups = {Rows::dense(data, extents[axis], elements(row), size), elements({0, axis})};
  if (elements() == 0) return groups;
  const Index pitch = *step({axis, axis + 1}, groups.first.pitch);
  const std::optional<Index> apart = step({0, axis}, pitch * extents[axis]);
  if (!is_plain() || step(row, size) != size || !apart || ((pitch | *apart) & (size - 1)) != 0) {
    return std::nullopt;
  }
  groups.first.pitch = pitch;
  groups.pitch = *apart;
  return groups;
}

std::optional<Strides> Array::strides(Index axis) const {
  const auto others = step(axis == 0 ? Range{1, axes()} : Range{0, axis}, size_of(dtype));
  if (!is_plain() || !others || elements() == 0 || (axis != 0 && axis != axes() - 1))
    return std::nullopt;
  return Strides{stride(axis), *others};
}

Range Array::addresses() const {
  const auto first = static_cast<Index>(reinterpret_cast<std::uintptr_t>(data));
  Range range = {first, first + size_of(dtype)};
  for (Index axis = 0; axis < axes(); ++axis) {
    if (extents[axis] == 0) return {};
    const Index reach = stride(axis) * (extents[axis] - 1);
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

bool Array::overlaps(const Array& other) const {
  const Range a = addresses();
  const Range b = other.addresses();
  return a.begin < b.end && b.begin < a.end;
}

bool Array::repeats() const {
  if (is_dense()) return false;
  std::vector<std::pair<Index, Index>> axes_by_stride;
  for (Index axis = 0; axis < axes(); ++axis) {
    if (extents[axis] > 1) axes_by_stride.emplace_back(std::abs(stride(axis)), extents[axis]);
  }
  std::ranges::sort(axes_by_stride);
  Index span = size_of(dtype);
  for (const auto& [step, extent] : axes_by_stride) {
    if (step < span) return true;
    span += step * (extent - 1);
  }
  return false;
}

bool Array::needs_gradient() const { return is_float(dtype) && library->needs_gradient(object); }

}  // namespace vrank::python
