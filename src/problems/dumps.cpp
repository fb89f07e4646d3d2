#include "dumps.hpp"

#include <fmt/format.h>

#include <exception>

#include <vrank/files/text_file.hpp>
#include <vrank/files/writer.hpp>

#include "results.hpp"

namespace vrank::problems {

void FailureFiles::write(const std::string& name, const std::vector<TensorInfo>& tensors,
                         const std::function<void(const Sink&)>& fill) {
  std::optional<files::Writer> writer;
  together(&world_, [&] {
    if (world_.process() == 0) writer.emplace(folder_ / name, tensors);
  });
  // After a full disk, the rest must still be taken from those who send it.
  std::exception_ptr failure;
  fill([&](std::span<const std::byte> bytes) {
    try {
      if (!failure) writer->append(bytes);
    } catch (const InputError&) {
      failure = std::current_exception();
    }
  });
  together(&world_, [&] {
    if (failure) std::rethrow_exception(failure);
    if (writer) writer->commit();
  });
  arguments_.push_back({name, true});
}

void FailureFiles::tensors(const std::string& option, const std::string& name,
                           const std::vector<TensorInfo>& tensors,
                           const std::function<void(const Sink&)>& fill) {
  if (!option.empty()) arguments_.push_back({option});
  write(name, tensors, [&](const Sink& sink) {
    if (world_.process() == 0) fill(sink);
  });
}

void FailureFiles::text(const std::string& option, const std::string& name,
                        const std::string& text) {
  together(&world_, [&] {
    if (world_.process() == 0) files::write_text(folder_ / name, text);
  });
  if (!option.empty()) arguments_.insert(arguments_.end(), {{option}, {name, true}});
}

void FailureFiles::option(const std::string& option, const std::string& value) {
  arguments_.insert(arguments_.end(), {{option}, {value}});
}

void FailureFiles::input(const Input& input) {
  const auto host = packed::make_cpu_engine();
  Staged source(*host, input);
  const auto for_each_tile = [&](const std::function<void(const Rows&)>& take) {
    const Index tile = source.tile_elements();
    for_each_slice({0, input.rows}, std::max<Index>(1, tile / std::max<Index>(1, input.columns())),
                   [&](Range rows) {
                     for_each_slice({0, input.columns()}, tile,
                                    [&](Range part) { take(source.fetch(rows, part)); });
                   });
  };
  Shape shape = input.row_shape;
  shape.insert(shape.begin(), input.rows);
  tensors("", "input.safetensors", {{"input", input.dtype, shape}}, [&](const Sink& sink) {
    for_each_tile([&](const Rows& rows) { sink({rows.data, rows.data + rows.bytes()}); });
  });
  if (!input.masked()) return;
  tensors("--mask", "mask.safetensors", {{"mask", DType::kBool, shape}}, [&](const Sink& sink) {
    for_each_tile([&](const Rows& rows) {
      std::vector<std::byte> valid;
      for (Index row = 0; row < rows.count; ++row) {
        for (Index c = 0; c < rows.columns; ++c)
          valid.push_back(static_cast<std::byte>(oracle::is_valid(rows.mask, row, c)));
      }
      sink(valid);
    });
  });
}

void FailureFiles::result(Execution& execution) {
  arguments_.push_back({"--result"});
  write("result.safetensors", summary_.outputs, [&](const Sink& sink) { execution.collect(sink); });
}

void FailureFiles::copies(const std::vector<TensorInfo>& tensors, std::span<const std::byte> own) {
  arguments_.push_back({"--result"});
  for (int process = 0; process < world_.processes(); ++process) {
    write(fmt::format("result{}.safetensors", process), tensors, [&](const Sink& sink) {
      hand_over(
          &world_, process, std::ssize(own),
          [&](Range piece, const Sink& take) { take(own.subspan(piece.begin, piece.size())); },
          sink);
    });
  }
}

std::vector<std::string> FailureFiles::finish() {
  std::string within = "vrank";
  std::vector<std::string> words;
  for (const auto& [word, is_file] : arguments_) {
    within += ' ' + word;
    words.push_back(is_file ? (folder_ / word).string() : word);
  }
  text("", "check.txt", within + '\n');
  return words;
}

}  // namespace vrank::problems
