#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/input.hpp"

// The stored forms' only contact with the JSON libraries, which are slow to compile.

namespace fabric_probe::stored {

/// One value of a parsed document. The entries of a list or object lie side by side, later in the same array.
struct JsonNode {
  enum class Kind : std::uint8_t { null, boolean, count, negative, real, text, list, object };
  /// A larger object has its members sorted by key.
  static constexpr std::uint32_t most_unsorted_members = 48;

  std::string_view key;
  Kind kind = Kind::null;
  std::uint32_t size = 0;  // bytes of text, or entries
  union {
    std::size_t distance_to_entries = 0;
    bool boolean;
    std::uint64_t count;
    std::int64_t negative;
    double real;
    const char* text;
  };

  std::span<const JsonNode> entries() const { return {this + distance_to_entries, size}; }
};

/// A place in a parsed document. Each accessor checks the type, and fails naming the place.
class JsonValue {
 public:
  explicit JsonValue(const JsonNode& root) : node_(&root) {}

  /// Absent where the key is missing or null. Like every child, it must not outlive this object.
  std::optional<JsonValue> find(std::string_view key) const {
    const JsonNode* const member = member_named(key);
    return member == nullptr || member->kind == Kind::null ? std::nullopt : std::optional(JsonValue(*member, *this));
  }
  JsonValue at(std::string_view key) const;
  /// Sorted, and each once.
  std::vector<std::string_view> keys() const;
  std::size_t list_size() const;
  JsonValue item(std::size_t index) const;

  bool is_null() const { return node_->kind == Kind::null; }
  bool is_list() const { return node_->kind == Kind::list; }
  bool is_object() const { return node_->kind == Kind::object; }
  bool boolean() const;
  std::string_view text() const;
  double number(double lowest, double highest) const;
  std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;
  std::uint64_t count() const;

  [[noreturn]] void fail(std::string_view cause) const;
  /// "must be `what`, not <this value>".
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  using Kind = JsonNode::Kind;

  JsonValue(const JsonNode& node, const JsonValue& parent) : node_(&node), parent_(&parent) {}
  const JsonNode* member_named(std::string_view key) const;
  /// NaN for what is no number.
  double as_double() const;
  std::string path() const;

  const JsonNode* node_;
  const JsonValue* parent_ = nullptr;
};

/// The text is not JSON at all, as when it was cut short.
class JsonSyntaxError : public InputError {
 public:
  using InputError::InputError;
};

/// Keeps its buffers from one document to the next.
class JsonReader {
 public:
  JsonReader();
  ~JsonReader();

  /// Parses text that starts on line `first_line` of the file and hands it to `use`. Syntax errors, and failures of
  /// values inside `use`, become an InputError with the file and line.
  void read(std::string_view text, std::string_view file_name, std::size_t first_line,
            const std::function<void(const JsonValue&)>& use);

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

inline void read_json(std::string_view text, std::string_view file_name, std::size_t first_line,
                      const std::function<void(const JsonValue&)>& use) {
  JsonReader().read(text, file_name, first_line, use);
}

/// Quoted and escaped, in ASCII.
std::string json_string(std::string_view text);

}  // namespace fabric_probe::stored
