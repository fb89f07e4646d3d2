#include <pthread.h>

#include <vrank/error.hpp>

#include "bindings.hpp"
#include "lease.hpp"

NB_MODULE(_native, module) {
  using namespace vrank::python;
  // They would speak up in any program that ends while a daemon thread is in a call.
  nb::set_leak_warnings(false);
  pthread_atfork(nullptr, nullptr, &forget_threads);

  const auto publish = [](const nb::object& error, const char* about) { error.doc() = about; };
  publish(nb::exception<vrank::InputError>(module, "InputError", PyExc_ValueError),
          "The arguments are at fault.");
  publish(nb::exception<vrank::BackendError>(module, "BackendError", PyExc_RuntimeError),
          "A backend is missing or has failed.");
  module.attr("__version__") = VRANK_VERSION;
  module.def("free_scratch", &free_scratch,
             "Frees the working memory that is kept between calls, and says how many bytes.\n\n"
             "What a CUDA graph uses is kept.");
  bind_collectives(module);
  bind_diagnosis(module);
  bind_sampling(module);
}
