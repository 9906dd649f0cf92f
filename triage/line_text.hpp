#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Picking pieces out of a line without copying it.

namespace fabric_probe::logs {

constexpr bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}
constexpr bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}
constexpr bool is_host_character(char letter) {
  return is_digit(letter) || is_letter(letter) || letter == '-' || letter == '.' || letter == '_';
}
constexpr bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// What follows the first `marker`, which must not be empty; empty where there is none.
std::string_view after(std::string_view text, std::string_view marker);
/// Up to the first of these characters.
std::string_view until(std::string_view text, std::string_view stops);
/// The last word, without a closing colon.
std::string_view last_word(std::string_view text);
/// The digits that the text starts with, blanks aside; absent beyond nine.
std::optional<int> leading_number(std::string_view text);

/// Could be a host's name, and is safe in a command line.
bool is_plain_name(std::string_view text);
/// An IP address, a GID or a LID.
bool is_address(std::string_view text);
/// "LID 77".
std::string lid_key(int lid);
bool is_lid(std::string_view key);
/// Without its domain.
std::string_view short_host_name(std::string_view name);
/// The same for every way of writing one host's name.
std::string host_key(std::string_view name);
/// The same for every way of writing one address, an IPv4-mapped GID included. A name gives its host_key.
std::string address_key(std::string_view address);

}  // namespace fabric_probe::logs
