// Runs a collective on an array, in the quickest way that its layout allows.
#pragma once

#include "arguments.hpp"
#include "bindings.hpp"

namespace vrank::python {

/// `value` is an array, or a list with one a rank.
AnyArray run(nb::handle value, const Options& options, nb::handle out);

/// `groups` are those of the call's first argument, with ranks along `axis`.
AnyArray run_packed(Call& call, const Options& options, Index axis, Groups groups, nb::handle out,
                    const Valid& valid = {});

}  // namespace vrank::python
