// Findings in plain sentences.
#pragma once

#include <string>

#include <vrank/oracle/finding.hpp>
#include <vrank/packed/rounding.hpp>

namespace vrank::diagnosis {

/// The shortest text that names the value in its dtype.
std::string to_text(oracle::Number value, DType dtype);

/// What the finding shows. `order` is the one that the result was compared with, if any.
std::string explain(const oracle::Finding& finding, const packed::Rounding* order);

/// One sentence on the cause of `wrong` or `undecided`; empty if nothing is known.
std::string explain(const oracle::Cause& cause);

}  // namespace vrank::diagnosis
