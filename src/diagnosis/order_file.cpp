#include <vrank/diagnosis/order_file.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <vrank/diagnosis/orders.hpp>
#include <vrank/error.hpp>
#include <vrank/files/text_file.hpp>

namespace vrank::diagnosis {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kFormat = "vrank-order";
constexpr int kVersion = 1;
constexpr Index kMostBytes = Index{64} << 20;

/// All that a library's choice of order may depend on.
Json case_of(const packed::Collective& collective) {
  const Pattern& pattern = collective.pattern;
  Json terms = {{"collective", name_of(pattern.kind)},
                {"op", collective.op()},
                {"dtype", name_of(collective.input)},
                {"ranks", pattern.ranks},
                {"count", pattern.columns}};
  if (pattern.kind == Kind::kReduce) terms["root"] = pattern.root;
  for (Index rank = 0; rank < pattern.ranks && pattern.kind == Kind::kReduceScatter; ++rank)
    terms["counts"].push_back(pattern.blocks[rank].size());
  return terms;
}

std::string brief(const Json& value) {
  constexpr std::size_t kMostShown = 60;
  return value.dump(-1, ' ', true).substr(0, kMostShown);
}

Index whole(const Json& value, Range allowed, std::string_view what) {
  if (!value.is_number_unsigned() || !allowed.contains(value.get<Index>())) {
    throw InputError(fmt::format("{} is {}, but must be from {} to {}", what, brief(value),
                                 allowed.begin, allowed.end - 1));
  }
  return value;
}

const Json& field(const Json& document, const char* key, Json::value_t type) {
  if (!document.contains(key) || document[key].type() != type)
    throw InputError(fmt::format("\"{}\" is missing, or is no {}", key, Json(type).type_name()));
  return document[key];
}

packed::Rounding from_json(const Json& document, const packed::Collective& collective) {
  using Type = Json::value_t;
  if (!document.is_object() || document.value("format", Json()) != kFormat)
    throw InputError("this is not an order from vrank learn");
  if (const Json version = document.value("version", Json()); version != kVersion) {
    throw InputError(fmt::format("this order has version {}, but this vrank reads version {}",
                                 brief(version), kVersion));
  }
  const Json wanted = case_of(collective);
  for (const auto& [key, value] : wanted.items()) {
    if (const Json saved = document.value(key, Json()); saved != value) {
      throw InputError(fmt::format("this order is for {} {}, not {}; learn one for this case", key,
                                   brief(saved), brief(value)));
    }
  }
  const bool mean = collective.op() == "mean";
  const auto text = [&](const char* key) {
    return field(document, key, Type::string).get<std::string>();
  };
  packed::Rounding rounding = {.accumulate = parse_dtype(text("accumulate")),
                               .divide = mean ? parse_divide(text("divide")) : Divide::kNever,
                               .product = collective.op() == "prod",
                               .confirmed = true};
  if (!is_float(rounding.accumulate)) throw InputError("\"accumulate\" is not a float dtype");

  const Pattern& pattern = collective.pattern;
  Order order = {pattern.ranks};
  for (const Json& tree : field(document, "trees", Type::array)) {
    const std::string sum = tree.is_string() ? tree.get<std::string>() : brief(tree);
    order.add_tree(parse_tree(sum, pattern.ranks));
    if (sum.find('f') != std::string::npos && rounding.divide != Divide::kReciprocal)
      throw InputError(R"(a tree has a fused rank, but "divide" is not "reciprocal")");
  }
  Index end = 0;
  for (const Json& run : field(document, "runs", Type::array)) {
    if (!run.is_array() || run.size() < 2 || run.size() > 3)
      throw InputError(fmt::format("the run {} is not [end, tree]", brief(run)));
    end = whole(run[0], {end + 1, pattern.columns + 1}, "the end of a run");
    const Index tree = whole(run[1], {0, order.trees()}, "the tree of a run");
    const Index rotation = run.size() > 2 ? whole(run[2], {0, pattern.ranks}, "a rotation") : 0;
    order.add_run({end, static_cast<std::int32_t>(tree), static_cast<std::int32_t>(rotation)});
  }
  if (end != pattern.columns)
    throw InputError(fmt::format("the runs end at {}, but the count is {}", end, pattern.columns));
  rounding.order = std::make_shared<Order>(std::move(order));
  return rounding;
}

}  // namespace

std::string format_order(const packed::Rounding& rounding, const packed::Collective& collective,
                         std::string_view origin) {
  Json document = {{"format", kFormat}, {"version", kVersion}, {"origin", origin}};
  document.update(case_of(collective));
  document["accumulate"] = name_of(rounding.accumulate);
  if (rounding.divide != Divide::kNever) document["divide"] = name_of(rounding.divide);
  const Order& order = *rounding.order;
  document["trees"] = Json::array();
  for (Index tree = 0; tree < order.trees(); ++tree)
    document["trees"].push_back(to_text(order.tree(tree)));
  document["runs"] = Json::array();
  for (const auto& [end, tree, rotation] : order.runs)
    document["runs"].push_back(rotation == 0 ? Json{end, tree} : Json{end, tree, rotation});
  std::string text;
  for (const auto& [key, value] : document.items()) {
    text += fmt::format("{}\n  \"{}\": {}", text.empty() ? '{' : ',', key,
                        value.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  return text + "\n}\n";
}

packed::Rounding parse_order(std::string_view text, const packed::Collective& collective) {
  const auto stays_flat = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    constexpr int kDeepest = 8;
    if (depth > kDeepest) throw InputError("this is nested too deeply to be an order");
    return true;
  };
  try {
    return from_json(Json::parse(text, stays_flat), collective);
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("this is not valid JSON: {}", error.what()));
  }
}

packed::Rounding read_order(const std::string& path, const packed::Collective& collective) {
  const std::string text = files::read_text(path, kMostBytes);
  packed::Rounding rounding = concerning(path, [&] { return parse_order(text, collective); });
  rounding.name = path;
  return rounding;
}

}  // namespace vrank::diagnosis
