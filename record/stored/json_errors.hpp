#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

// Saying where a document is wrong. simdjson, which parses it, tells neither the place nor much of the cause, so the
// text is read again by nlohmann/json.

namespace fabric_probe::stored {

inline constexpr int deepest_json_nesting = 64;

/// Valid JSON with a value that is not what its reader needs.
struct JsonValueError : std::runtime_error {
  JsonValueError(std::string value_path, std::string_view cause)
      : std::runtime_error(std::string(cause)), path(std::move(value_path)) {}
  std::string path;  // "links[3].guid"
};

std::string member_path(const std::string& parent, std::string_view key);
std::string item_path(const std::string& parent, std::size_t index);
std::string json_excerpt(std::string_view text, std::size_t most_bytes);

/// Throws an InputError with the file and line.
[[noreturn]] void refuse_json_value(const JsonValueError& error, std::string_view text, std::string_view file_name,
                                    std::size_t first_line);

/// For text that simdjson refused: throws an InputError that says where and why.
[[noreturn]] void refuse_json_text(std::string_view text, std::string_view file_name, std::size_t first_line);

}  // namespace fabric_probe::stored
