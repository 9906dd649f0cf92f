#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/input.hpp"

// The stored forms' only contact with nlohmann/json, which is slow to compile.

namespace fabric_probe::stored {

/// A place in a parsed document. Each accessor checks the type, and fails naming the place.
class JsonValue {
 public:
  explicit JsonValue(const nlohmann::json& root) : value_(&root) {}

  /// Absent where the key is missing or null. Like every child, it must not outlive this object or the key.
  std::optional<JsonValue> find(std::string_view key) const;
  JsonValue at(std::string_view key) const;
  std::vector<std::string_view> keys() const;
  std::size_t list_size() const;
  JsonValue item(std::size_t index) const;

  bool is_null() const;
  bool is_list() const;
  bool is_object() const;
  bool boolean() const;
  const std::string& text() const;
  double number(double lowest, double highest) const;
  std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;
  std::uint64_t count() const;

  [[noreturn]] void fail(std::string_view cause) const;
  /// "must be `what`, not <this value>".
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  JsonValue(const nlohmann::json& value, const JsonValue& parent, std::string_view key, std::size_t index)
      : value_(&value), parent_(&parent), key_(key), index_(index) {}
  std::string path() const;

  const nlohmann::json* value_;
  const JsonValue* parent_ = nullptr;
  std::string_view key_;
  std::size_t index_ = 0;
};

/// The text is not JSON at all, as when it was cut short.
class JsonSyntaxError : public InputError {
 public:
  using InputError::InputError;
};

/// Parses text that starts on line `first_line` of the file and hands it to `use`. Syntax errors, and failures of
/// values inside `use`, become an InputError with the file and line.
void read_json(std::string_view text, std::string_view file_name, std::size_t first_line,
               const std::function<void(const JsonValue&)>& use);

/// Quoted and escaped, in ASCII.
std::string json_string(std::string_view text);

}  // namespace fabric_probe::stored
