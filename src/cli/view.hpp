// Results as text and as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include <vrank/diagnosis/explain.hpp>

#include "job.hpp"
#include "print.hpp"

namespace vrank::cli {

using Json = nlohmann::ordered_json;

using diagnosis::to_text;

/// An integer dtype gives a whole number. JSON has no others for "nan", "inf" and "-inf".
Json to_json(oracle::Number value, DType dtype = DType::kFloat64);

/// The keys that every command's record of a problem starts with.
Json describe(const problems::Summary& summary, std::string_view backend,
              std::optional<real::Route> route);
Json describe(const std::vector<Missing>& missing);

/// The keys of a verdict.
Json describe(const diagnosis::Checked& checked);

/// A sentence a line, each after `indent`.
std::string paragraph(std::string_view text, std::string_view indent = "");

/// The name, and the op where there is a choice.
std::string title(const problems::Summary& summary);

std::string dump(const Json& document);
void print(const Json& document);

/// Says on standard error which file went to which rank.
void print_rank_order(const std::vector<std::string>& files);

}  // namespace vrank::cli
