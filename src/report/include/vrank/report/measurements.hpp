// What `bench` measures, as records.
#pragma once

#include <vrank/latency/bench.hpp>
#include <vrank/report/records.hpp>

namespace vrank::report {

/// The fields that all measurements of a contender have in common. The system is left empty.
Record to_record(const problems::Summary& summary, const latency::Contender& contender,
                 const latency::BenchOptions& options);

Record to_record(const problems::Summary& summary, const latency::Measurement& measurement,
                 const latency::BenchOptions& options);

}  // namespace vrank::report
