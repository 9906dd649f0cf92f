#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "triage/byte_blocks.hpp"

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

/// As `text.find(part)`, which stops at each occurrence of the first letter and is several times slower.
std::size_t position_of(std::string_view text, std::string_view part);
inline bool has(std::string_view text, std::string_view part) {
  return position_of(text, part) != std::string_view::npos;
}
/// As `text.rfind(letter)`, which goes byte by byte.
std::size_t last_position_of(std::string_view text, char letter);

/// What follows the first `marker`, which must not be empty; empty where there is none.
std::string_view after(std::string_view text, std::string_view marker);
/// Up to the first of these characters. A literal, so that the comparisons are unrolled.
template <std::size_t size>
[[gnu::always_inline]] inline std::string_view until(std::string_view text, const char (&stops)[size]) {
  const auto first_stop = [&]<std::size_t... index>(std::index_sequence<index...>) {
    if (text.size() < block_bytes) {
      std::size_t at = 0;
      while (at < text.size() && ((text[at] != stops[index]) && ...)) {
        ++at;
      }
      return at;
    }
    const std::size_t last_block = text.size() - block_bytes;
    for (std::size_t at = 0;; at = std::min(at + block_bytes, last_block)) {
      const auto block = bytes_at<ByteBlock>(text.data() + at);
      const std::size_t hit = first_hit((hits_of(stops[index], block) | ...));
      if (hit < block_bytes || at == last_block) {
        return at + hit;
      }
    }
  };
  return text.substr(0, first_stop(std::make_index_sequence<size - 1>()));
}
/// The last word, without a closing colon.
std::string_view last_word(std::string_view text);
/// The digits that the text starts with, blanks aside; absent beyond nine.
std::optional<int> leading_number(std::string_view text);

inline constexpr std::size_t longest_plain_name = 128;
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
/// A shortcut to the address_key of an IPv4 address, bare or mapped into a GID, that more text follows. Else empty.
std::string_view leading_ipv4_address(std::string_view text);

}  // namespace fabric_probe::logs
