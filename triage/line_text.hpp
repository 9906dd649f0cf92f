#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// Picking pieces out of a line without copying it.

namespace fabric_probe::logs {

constexpr bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}
constexpr bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}
inline constexpr auto host_characters = [] {
  std::array<bool, 256> table{};
  for (char letter = ' '; letter <= 'z'; ++letter) {
    table.at(letter) = is_digit(letter) || is_letter(letter) || letter == '-' || letter == '.' || letter == '_';
  }
  return table;
}();
constexpr bool is_host_character(char letter) {
  return host_characters[static_cast<unsigned char>(letter)];
}
constexpr bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// What follows the first `marker`, which must not be empty; empty where there is none.
std::string_view after(std::string_view text, std::string_view marker);
/// Up to the first of these characters. A literal, so that the comparisons are unrolled.
template <std::size_t size>
[[gnu::always_inline]] constexpr std::string_view until(std::string_view text, const char (&stops)[size]) {
  const auto is_stop = [&]<std::size_t... index>(char letter, std::index_sequence<index...>) {
    return ((letter == stops[index]) || ...);
  };
  std::size_t end = 0;
  while (end < text.size() && !is_stop(text[end], std::make_index_sequence<size - 1>())) {
    ++end;
  }
  return {text.begin(), text.begin() + end};
}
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
