#include "record/stored/json_value.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <new>

#include "record/stored/json_errors.hpp"

namespace fabric_probe::stored {

/// Lays out simdjson's document as nodes, since its own form can only be walked from the start of each container.
class JsonReader::Parser {
 public:
  /// Null where the text is refused. The nodes last until the next call.
  const JsonNode* parse(std::string_view text) {
    simdjson::dom::element root;
    const simdjson::error_code error =
        text.empty() ? simdjson::EMPTY : parser_.parse(text.data(), text.size()).get(root);
    if (error == simdjson::MEMALLOC) {
      throw std::bad_alloc();
    }
    used_ = 0;
    return error == simdjson::SUCCESS && lay_out(root, take_nodes(1), 0) ? nodes_.data() : nullptr;
  }

 private:
  using Kind = JsonNode::Kind;

  std::size_t take_nodes(std::size_t count) {
    used_ += count;
    if (used_ > nodes_.size()) {
      nodes_.resize(used_);
    }
    return used_ - count;
  }

  /// False where it is nested too deeply.
  bool lay_out(simdjson::dom::element value, std::size_t at, int depth) {
    using Type = simdjson::dom::element_type;
    JsonNode& node = nodes_[at];
    switch (value.type()) {
      case Type::OBJECT:
        return depth < deepest_json_nesting && lay_out_object(value.get_object().value_unsafe(), at, depth + 1);
      case Type::ARRAY:
        return depth < deepest_json_nesting && lay_out_list(value.get_array().value_unsafe(), at, depth + 1);
      case Type::STRING: {
        const std::string_view text = value.get_string().value_unsafe();
        node.kind = Kind::text;
        node.size = static_cast<std::uint32_t>(text.size());
        node.text = text.data();
        break;
      }
      case Type::INT64:
        if (const std::int64_t number = value.get_int64().value_unsafe(); number < 0) {
          node.kind = Kind::negative;
          node.negative = number;
          break;
        }
        [[fallthrough]];
      case Type::UINT64:
        node.kind = Kind::count;
        node.count = value.get_uint64().value_unsafe();
        break;
      case Type::DOUBLE:
        node.kind = Kind::real;
        node.real = value.get_double().value_unsafe();
        break;
      case Type::BOOL:
        node.kind = Kind::boolean;
        node.boolean = value.get_bool().value_unsafe();
        break;
      default:
        node.kind = Kind::null;
    }
    return true;
  }

  /// Returns the index of its first entry.
  std::size_t open_container(const auto& container, Kind kind, std::size_t at) {
    constexpr std::size_t simdjson_stops_counting_at = 0xFFFFFF;
    std::size_t size = container.size();
    if (size == simdjson_stops_counting_at) {
      size = 0;
      for (auto entry = container.begin(); entry != container.end(); ++entry) {
        ++size;
      }
    }
    const std::size_t first = take_nodes(size);
    JsonNode& node = nodes_[at];
    node.kind = kind;
    node.size = static_cast<std::uint32_t>(size);
    node.distance_to_entries = first - at;
    return first;
  }

  bool lay_out_list(simdjson::dom::array list, std::size_t at, int depth) {
    std::size_t next = open_container(list, Kind::list, at);
    for (const simdjson::dom::element item : list) {
      if (!lay_out(item, next++, depth)) {
        return false;
      }
    }
    return true;
  }

  bool lay_out_object(simdjson::dom::object object, std::size_t at, int depth) {
    std::size_t next = open_container(object, Kind::object, at);
    const auto lay_out_members = [&](const auto& members) {
      for (const auto& member : members) {
        nodes_[next].key = member.key;
        if (!lay_out(member.value, next++, depth)) {
          return false;
        }
      }
      return true;
    };
    if (nodes_[at].size <= JsonNode::most_unsorted_members) {
      return lay_out_members(object);
    }
    std::vector<simdjson::dom::key_value_pair> sorted;
    for (const auto& member : object) {
      sorted.push_back(member);
    }
    std::ranges::stable_sort(sorted, {}, &simdjson::dom::key_value_pair::key);
    return lay_out_members(sorted);
  }

  simdjson::dom::parser parser_;
  std::vector<JsonNode> nodes_;
  std::size_t used_ = 0;
};

JsonReader::JsonReader() : parser_(std::make_unique<Parser>()) {}

JsonReader::~JsonReader() = default;

void JsonReader::read(std::string_view text, std::string_view file_name, std::size_t first_line,
                      const std::function<void(const JsonValue&)>& use) {
  const JsonNode* const root = parser_->parse(text);
  if (root == nullptr) {
    refuse_json_text(text, file_name, first_line);
  }
  try {
    use(JsonValue(*root));
  } catch (const JsonValueError& error) {
    refuse_json_value(error, text, file_name, first_line);
  }
}

/// Of a repeated key, the last.
const JsonNode* JsonValue::member_named(std::string_view key) const {
  if (!is_object()) {
    fail_expecting("an object");
  }
  const JsonNode* const first = node_ + node_->distance_to_entries;
  const JsonNode* member = first + node_->size;
  if (node_->size > JsonNode::most_unsorted_members) {
    member = std::ranges::upper_bound(first, member, key, {}, &JsonNode::key);
    return member != first && member[-1].key == key ? member - 1 : nullptr;
  }
  while (member != first) {
    --member;
    if (member->key.size() == key.size() && (key.empty() || member->key[0] == key[0]) && member->key == key) {
      return member;
    }
  }
  return nullptr;
}

JsonValue JsonValue::at(std::string_view key) const {
  const auto found = find(key);
  if (!found) {
    fail(fmt::format("\"{}\" is missing", json_excerpt(key, 40)));
  }
  return *found;
}

std::vector<std::string_view> JsonValue::keys() const {
  if (!is_object()) {
    fail_expecting("an object");
  }
  std::vector<std::string_view> names(node_->size);
  std::ranges::transform(node_->entries(), names.begin(), &JsonNode::key);
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::size_t JsonValue::list_size() const {
  if (!is_list()) {
    fail_expecting("a list");
  }
  return node_->size;
}

JsonValue JsonValue::item(std::size_t index) const {
  if (index >= list_size()) {
    fail(fmt::format("has no entry {}", index));
  }
  return {node_->entries()[index], *this};
}

bool JsonValue::boolean() const {
  if (node_->kind != Kind::boolean) {
    fail_expecting("true or false");
  }
  return node_->boolean;
}

std::string_view JsonValue::text() const {
  if (node_->kind != Kind::text) {
    fail_expecting("text");
  }
  return {node_->text, node_->size};
}

double JsonValue::as_double() const {
  switch (node_->kind) {
    case Kind::real:
      return node_->real;
    case Kind::count:
      return static_cast<double>(node_->count);
    case Kind::negative:
      return static_cast<double>(node_->negative);
    default:
      return std::nan("");
  }
}

double JsonValue::number(double lowest, double highest) const {
  const double value = as_double();
  if (std::isnan(value) || value < lowest || value > highest) {
    fail_expecting(fmt::format("a number from {} to {}", lowest, highest));
  }
  return value;
}

std::int64_t JsonValue::integer(std::int64_t lowest, std::int64_t highest) const {
  const double value = as_double();
  if (value != std::floor(value) || value < static_cast<double>(lowest) || value > static_cast<double>(highest)) {
    fail_expecting(fmt::format("a whole number from {} to {}", lowest, highest));
  }
  return static_cast<std::int64_t>(value);
}

std::uint64_t JsonValue::count() const {
  constexpr std::int64_t exact_in_a_double = std::int64_t{1} << 53;  // some editors save 7 as 7.0
  return node_->kind == Kind::count ? node_->count : integer(0, exact_in_a_double);
}

void JsonValue::fail(std::string_view cause) const {
  throw JsonValueError(path(), cause);
}

void JsonValue::fail_expecting(std::string_view what) const {
  const auto found = [&]() -> std::string {
    switch (node_->kind) {
      case Kind::list:
        return "a list";
      case Kind::object:
        return "an object";
      case Kind::text:
        return json_excerpt(fmt::format("\"{}\"", std::string_view(node_->text, node_->size)), 40);
      case Kind::boolean:
        return node_->boolean ? "true" : "false";
      case Kind::count:
        return std::to_string(node_->count);
      case Kind::null:
        return "null";
      default:
        return fmt::format("{}", as_double());
    }
  };
  fail(fmt::format("must be {}, not {}", what, found()));
}

std::string JsonValue::path() const {
  if (parent_ == nullptr) {
    return {};
  }
  return parent_->is_list() ? item_path(parent_->path(), node_ - parent_->node_->entries().data())
                            : member_path(parent_->path(), node_->key);
}

}  // namespace fabric_probe::stored
