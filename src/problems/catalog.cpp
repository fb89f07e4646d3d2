#include "catalog.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <vrank/text.hpp>

#include "digest.hpp"

namespace vrank::problems {
namespace {

const std::vector<Entry>& catalog() {
  static const std::vector<Entry> entries = {
      {"all-reduce-mean",
       "the mean over ranks",
       Kind::kAllReduce,
       Family::kFixedOp,
       "mean",
       {16, 48}},
      {"reduce-scatter-masked-sum",
       "the sum of the valid slots, a block to each rank",
       Kind::kReduceScatter,
       Family::kMasked,
       "sum",
       {20}},
      {"bitmask-or-popcount",
       "the number of set bits in the OR over ranks",
       Kind::kAllReduce,
       Family::kFixedOp,
       "or-popcount",
       {24},
       DType::kInt32},
      {"importance-sampling",
       "the weighted mean and effective size of samples",
       Kind::kAllReduce,
       Family::kSampling,
       "",
       {4096, 16}},
      {"all-reduce", "--op over ranks, to every rank", Kind::kAllReduce},
      {"reduce", "--op over ranks, to --root", Kind::kReduce},
      {"reduce-scatter", "--op over ranks, a block to each rank", Kind::kReduceScatter},
      {"scan", "--op over ranks 0 to r, to rank r", Kind::kScan},
      {"all-gather", "every rank's row, to every rank", Kind::kAllGather},
      {"gather", "every rank's row, to --root", Kind::kGather},
      {"scatter", "the row of --root, a block to each rank", Kind::kScatter},
      {"broadcast", "the row of --root, to every rank", Kind::kBroadcast},
      {"all-to-all", "block j of every row, to rank j", Kind::kAllToAll},
  };
  return entries;
}

const Entry& entry_called(std::string_view name) {
  const std::string letters = letters_of(name);
  for (const Entry& entry : catalog()) {
    if (letters_of(entry.name) == letters) return entry;
  }
  const bool is_file = name.find_first_of("./") != std::string_view::npos;
  throw InputError(fmt::format("unknown problem '{}'{}. The problems are:{}", name,
                               is_file ? "; name the collective before the files" : "",
                               describe_problems()));
}

/// An option that would be ignored is a mistake that the user should hear of.
void refuse_unused_options(const Entry& entry, const Request& request) {
  const auto refuse = [&](bool unused, std::string_view option) {
    if (unused) throw InputError(fmt::format("{} takes no {}", entry.name, option));
  };
  const bool sampling = entry.family == Family::kSampling;
  refuse(request.op && (entry.family != Family::kGeneral || !reduces(entry.kind)), "--op");
  refuse(request.root && !has_root(entry.kind), "--root");
  refuse(request.counts && !gathers(entry.kind) && !cuts_rows(entry.kind), "--counts");
  refuse(request.mesh && sampling, "--mesh");
  refuse(request.rounding.given() && sampling, "--order, --accumulate or --divide");
  refuse(request.distribution && sampling, "--distribution or --scale");
  refuse(request.distribution && !request.files.empty(), "--distribution or --scale with files");
  refuse(request.axis && !request.mesh, "--axis without --mesh");
  refuse(request.mask && entry.family != Family::kMasked, "--mask");
  refuse(request.lengths && entry.family != Family::kMasked, "--lengths");
  refuse(request.mask && request.lengths, "--mask together with --lengths");
  refuse(request.model && !sampling, "--model");
  refuse(request.components && !sampling, "--components");
  refuse(request.components && request.model, "--components together with --model");
  refuse(request.shape && !request.files.empty(), "--shape with files, which have their own");
}

}  // namespace

std::vector<std::string_view> named_problems() {
  std::vector<std::string_view> names;
  for (const Entry& entry : catalog()) {
    if (entry.family != Family::kGeneral) names.push_back(entry.name);
  }
  return names;
}

std::string describe_problems(bool only_sums) {
  std::string text;
  for (const Entry& entry : catalog()) {
    const bool adds = reduces(entry.kind) && entry.kind != Kind::kScan &&
                      (entry.op == "sum" || entry.op == "mean");
    if (adds || !only_sums) text += fmt::format("\n  {:<28}{}", entry.name, entry.about);
  }
  return text;
}

std::string_view own_spelling(std::string_view problem) { return entry_called(problem).name; }

std::optional<Kind> kind_named(std::string_view name) {
  const auto entry = std::ranges::find(catalog(), name, &Entry::name);
  if (entry == catalog().end() || entry->family == Family::kSampling) return std::nullopt;
  return entry->kind;
}

std::unique_ptr<Problem> make_problem(const Request& request) {
  const Entry& entry = entry_called(request.problem);
  refuse_unused_options(entry, request);
  return (entry.family == Family::kSampling ? make_sampling_problem : make_collective_problem)(
      entry, request);
}

std::string term_of(const std::vector<Index>& numbers) {
  constexpr std::size_t kMostShown = 16;
  if (numbers.size() <= kMostShown) return to_string(numbers);
  Digest digest;
  digest.add(std::as_bytes(std::span(numbers)));
  return "with digest " + digest.hex();
}

Summary summarise(const Entry& entry, const Request& request, const Input& input, Index ranks,
                  const std::vector<files::TensorFile>& files) {
  if (request.ranks && *request.ranks != ranks) {
    throw InputError(
        fmt::format("--ranks is {}, but the input has {} ranks", *request.ranks, ranks));
  }
  Summary summary = {
      .name = std::string(entry.name),
      .kind = entry.kind,
      .ranks = ranks,
      .group_ranks = ranks,
      .dtype = input.dtype,
      .input_bytes = element_count({input.rows, input.columns()}) * size_of(input.dtype),
      .generated = files.empty()};
  std::vector<Index> sizes;
  for (const files::TensorFile& file : files) {
    summary.files.push_back(file.label());
    sizes.push_back(element_count(file.info().shape));
  }
  summary.terms = {{"problem", summary.name},
                   {"ranks", std::to_string(ranks)},
                   {"dtype", std::string(name_of(input.dtype))},
                   {"shape", to_string(input.row_shape)},
                   {"rows", std::to_string(input.rows)},
                   {"input", files.empty() ? fmt::format("from seed {}", request.seed.value_or(0))
                                           : "in files of sizes " + term_of(sizes)}};
  return summary;
}

}  // namespace vrank::problems
