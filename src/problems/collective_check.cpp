// `check` on files: finds each group's result in them, whichever way they were dumped.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include <vrank/text.hpp>

#include "collective_problem.hpp"

namespace vrank::problems {
namespace {

using files::TensorFile;
using oracle::ResultReader;

/// Elements without a type are bfloat16 where that is expected.
TensorFile open_any(const std::string& spec, DType output, std::optional<DType> wire) {
  try {
    return TensorFile::open(spec);
  } catch (const InputError&) {
    if (output != DType::kBFloat16 && wire != DType::kBFloat16) throw;
    return TensorFile::open(spec, DType::kBFloat16);
  }
}

[[noreturn]] void refuse_dtype(const TensorFile& file, DType output) {
  const DType dtype = file.info().dtype;
  const bool could_be_wire =
      is_float(dtype) && is_float(output) && size_of(dtype) != size_of(output);
  throw InputError(fmt::format(
      "{} holds {} values, but {} is expected{}", file.label(), name_of(dtype), name_of(output),
      could_be_wire ? fmt::format("; if the job reduced in {0}, give --wire {0}", name_of(dtype))
                    : ""));
}

/// A result may have stayed in the dtype of a narrower wire, or been widened for saving.
TensorFile open_result(const std::string& spec, DType output, std::optional<DType> wire) {
  TensorFile file = open_any(spec, output, wire);
  const DType dtype = file.info().dtype;
  const bool floats = is_float(dtype) && is_float(output);
  const bool on_wire = size_of(dtype) < size_of(output) && dtype == wire;
  if (dtype == output || (floats && (on_wire || size_of(dtype) > size_of(output)))) return file;
  refuse_dtype(file, output);
}

/// Returns whether the floats have all kept their values.
bool read_converted(DType from, DType to, Index count, std::byte* out,
                    const std::function<void(std::byte*)>& read) {
  if (from == to) {
    read(out);
    return true;
  }
  return visit_float(from, [&]<class Stored>(std::type_identity<Stored>) {
    std::vector<Stored> values(count);
    read(reinterpret_cast<std::byte*>(values.data()));
    return visit_float(to, [&]<class T>(std::type_identity<T>) {
      T* converted = reinterpret_cast<T*>(out);
      std::ranges::transform(values, converted, [](Stored x) { return convert<T>(widen(x)); });
      const auto kept = [](Stored x, T y) { return widen(x) == widen(y) || is_nan(x); };
      return sizeof(T) > sizeof(Stored) ||
             std::equal(values.begin(), values.end(), converted, kept);
    });
  });
}

/// For a result that has stayed in the dtype of a wider wire.
CollectiveJob widened(CollectiveJob job, DType wire) {
  job.input.read = [read = job.input.read, from = job.input.dtype, wire](Range rows, Range columns,
                                                                         std::byte* out) {
    read_converted(from, wire, rows.size() * columns.size(), out,
                   [&](std::byte* to) { read(rows, columns, to); });
  };
  job.input.dtype = wire;
  job.collective = {job.collective.pattern, packed::find_reduction(job.collective.op(), wire)};
  return job;
}

void read_as(DType output, const TensorFile& file, Range elements, std::byte* out) {
  const TensorInfo& info = file.info();
  if (elements.empty()) return;
  const auto read = [&](std::byte* to) {
    file.read(element_count(info.shape), {0, 1}, elements, to);
  };
  if (!read_converted(info.dtype, output, elements.size(), out, read)) refuse_dtype(file, output);
}

class ResultFiles {
 public:
  ResultFiles(const CollectiveJob& job, const Shape& whole, const std::vector<std::string>& specs,
              std::optional<DType> wire)
      : job_(job) {
    for (const std::string& spec : specs) files_.push_back(open_result(spec, output_, wire));
    const Index ranks = job.mesh.ranks();
    const Shape& first = files_[0].info().shape;
    const Shape of_group = pattern_.result_shape(job.input.row_shape);
    if (files_.size() == 1) {
      stacked_ = pattern_.replicated() && element_count(first) != element_count(whole) &&
                 !first.empty() && first[0] == ranks &&
                 fits({first.begin() + 1, first.end()}, of_group);
      require(files_[0], stacked_ || fits(first, whole), whole);
      return;
    }
    if (pattern_.kind == Kind::kReduce || pattern_.kind == Kind::kGather)
      throw InputError("only the root has this result, so --result takes one file");
    const bool one_a_process =
        pattern_.replicated() && job.mesh.groups() == 1 && job.processes.value_or(ranks) < ranks;
    if (std::ssize(files_) != (one_a_process ? *job.processes : ranks)) {
      throw InputError(fmt::format(
          "there are {} results for {}; give one file, or one for each{}", files_.size(),
          one_a_process ? counted(*job.processes, "process") : counted(ranks, "rank"),
          pattern_.replicated() && std::ssize(files_) < ranks && !job.processes
              ? "; or --processes, if each process held several ranks"
              : ""));
    }
    for (Index rank = 0; rank < std::ssize(files_); ++rank) {
      const Index member = job.mesh.member_of(rank);
      const Shape due =
          pattern_.replicated()
              ? of_group
              : Shape{pattern_.elements(pattern_.held_by({member, member + 1})).size()};
      require(files_[rank], fits(files_[rank].info().shape, due), due);
    }
  }

  [[nodiscard]] std::vector<ResultReader> copies_of(Index group) const {
    if (files_.size() == 1 && !stacked_)
      return {[=, this](Range elements, std::byte* out) { read_whole(group, elements, out); }};
    if (!pattern_.replicated())
      return {[=, this](Range elements, std::byte* out) { read_parts(group, elements, out); }};
    std::vector<ResultReader> copies;
    const Index count = stacked_ || job_.mesh.groups() > 1 ? pattern_.ranks : std::ssize(files_);
    for (Index member = 0; member < count; ++member) {
      const Index rank = job_.mesh.groups() > 1 ? job_.mesh.rank_of(group, member) : member;
      const Index offset = stacked_ ? rank * pattern_.elements(pattern_.units()).size() : 0;
      copies.emplace_back([=, this](Range elements, std::byte* out) {
        read_as(output_, files_[stacked_ ? 0 : rank], elements.shifted(offset), out);
      });
    }
    return copies;
  }

 private:
  /// Flattened is fine, and so is cut into blocks; transposed is not.
  [[nodiscard]] bool fits(const Shape& given, const Shape& due) const {
    return element_count(given) == element_count(due) &&
           (given == due || given.size() <= 1 || due.size() <= 1 || given[0] == 1 ||
            cuts_rows(pattern_.kind) || gathers(pattern_.kind));
  }

  void require(const TensorFile& file, bool holds, const Shape& due) const {
    if (holds) return;
    const bool parts =
        element_count(file.info().shape) <= ceil_div(pattern_.columns, pattern_.ranks);
    const char* hint = "";
    if (files_.size() > 1 && cuts_rows(pattern_.kind))
      hint = "; give --counts for other blocks, and cut off any padding";
    if (files_.size() > 1 && pattern_.kind == Kind::kAllReduce && parts)
      hint = "; if each rank got one block, this is a reduce-scatter";
    throw InputError(fmt::format("{} has the shape {}, but the result there has {}{}", file.label(),
                                 to_string(file.info().shape), to_string(due), hint));
  }

  void read_whole(Index group, Range elements, std::byte* out) const {
    for (Index at = elements.begin; at < elements.end;) {
      const Index end = job_.interleaves_groups()
                            ? std::min(elements.end, round_up(at + 1, pattern_.columns))
                            : elements.end;
      read_as(output_, files_[0], Range{0, end - at}.shifted(job_.whole_index(group, at)),
              out + (at - elements.begin) * size_of(output_));
      at = end;
    }
  }

  void read_parts(Index group, Range elements, std::byte* out) const {
    for (Index at = elements.begin; at < elements.end;) {
      const Index member = pattern_.holder_of(at, {0, pattern_.ranks});
      const Range held = pattern_.elements(pattern_.held_by({member, member + 1}));
      const Range run = {at, std::min(elements.end, held.end)};
      read_as(output_, files_[job_.mesh.rank_of(group, member)], run.shifted(-held.begin),
              out + (at - elements.begin) * size_of(output_));
      at = run.end;
    }
  }

  const CollectiveJob& job_;
  const Pattern& pattern_ = job_.collective.pattern;
  DType output_ = job_.collective.output;
  std::vector<TensorFile> files_;
  bool stacked_ = false;  // one file, with a row for each rank's copy
};

}  // namespace

diagnosis::Checked check_collective(const CollectiveJob& job, const Summary& summary,
                                    const std::vector<std::string>& results,
                                    const diagnosis::CheckOptions& options) {
  const auto is_input = [&](const std::string& result) {
    return std::ranges::any_of(summary.files, [&](const std::string& input) {
      std::error_code ignored;
      return input == result || std::filesystem::equivalent(input, result, ignored);
    });
  };
  if (const std::string& both = results[0];
      reduces(summary.kind) && summary.files.size() > 1 && is_input(both))
    throw InputError(both + " is both the result and one rank's input; has a pattern caught it?");
  const DType output = job.collective.output;
  if (const auto wire = options.wire; wire && is_float(*wire) && size_of(*wire) > size_of(output) &&
                                      job.input.read && diagnosis::takes_order(job.collective) &&
                                      open_any(results[0], output, wire).info().dtype == wire) {
    return check_collective(widened(job, *wire), summary, results, options);
  }
  const ResultFiles dumped(job, summary.outputs[0].shape, results, options.wire);
  diagnosis::Checked all;
  for (Index group = 0; group < job.mesh.groups(); ++group) {
    const auto input = [&](packed::Engine& host) {
      auto source = std::make_unique<Staged>(host, job.input);
      source->aim(job.mesh.rank_of(group, 0), job.mesh.stride());
      return source;
    };
    diagnosis::Checked checked =
        diagnosis::check(job.collective, {input, dumped.copies_of(group)}, options);
    if (job.mesh.groups() > 1) {
      job.locate(group, checked.finding);
    } else if (job.processes.value_or(summary.ranks) < summary.ranks && results.size() > 1 &&
               job.collective.pattern.replicated()) {
      Index& holder = checked.finding.first.rank;
      holder = real::RankBlocks(summary.ranks,
                                static_cast<int>(*job.processes))[static_cast<int>(holder)]
                   .begin;
    }
    if (group == 0 || checked.finding.verdict > all.finding.verdict) all.order = checked.order;
    all.finding.merge(checked.finding);
  }
  return all;
}

}  // namespace vrank::problems
