#include "triage/line_text.hpp"

#include <algorithm>
#include <cstring>

#include "record/addressing.hpp"
#include "support/text.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::string_view ipv4_mapping = "::ffff:";

}  // namespace

std::size_t position_of(std::string_view text, std::string_view part) {
  if (part.empty() || text.size() + 1 < part.size() + block_bytes) {
    return text.find(part);
  }
  // Where the first and the last letter both fit, the rest nearly always does.
  const std::size_t last_block = text.size() + 1 - part.size() - block_bytes;
  for (std::size_t at = 0;;) {
    const std::size_t start = std::min(at, last_block);
    const char* const block = text.data() + start;
    ByteBlock hits = hits_of(part.front(), bytes_at<ByteBlock>(block)) &
                     hits_of(part.back(), bytes_at<ByteBlock>(block + part.size() - 1));
    for (std::size_t hit = first_hit(hits); hit < block_bytes; hit = first_hit(hits)) {
      if (same_bytes(block + hit, part.data(), part.size())) {
        return start + hit;
      }
      constexpr ByteBlock places{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
      hits &= places > static_cast<signed char>(hit);
    }
    if (start == last_block) {
      return std::string_view::npos;
    }
    at += block_bytes;
  }
}

std::size_t last_position_of(std::string_view text, char letter) {
  const void* const found = text.empty() ? nullptr : ::memrchr(text.data(), letter, text.size());
  return found != nullptr ? static_cast<std::size_t>(static_cast<const char*>(found) - text.data())
                          : std::string_view::npos;
}

[[gnu::flatten]] std::string_view after(std::string_view text, std::string_view marker) {
  const std::size_t at = position_of(text, marker);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + marker.size());
}

std::string_view last_word(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(": ") + 1);
  return text.substr(text.find_last_of(" ;") + 1);  // /dev/kmsg ends its prefix with a semicolon
}

std::optional<int> leading_number(std::string_view text) {
  constexpr std::size_t most_digits = 9;
  while (text.starts_with(' ')) {
    text.remove_prefix(1);
  }
  int number = 0;
  std::size_t digits = 0;
  for (; digits < text.size() && is_digit(text[digits]); ++digits) {
    if (digits == most_digits) {
      return std::nullopt;
    }
    number = number * 10 + (text[digits] - '0');
  }
  return digits > 0 ? std::optional(number) : std::nullopt;
}

bool is_plain_name(std::string_view text) {
  return !text.empty() && text.size() <= longest_plain_name && (is_letter(text[0]) || is_digit(text[0])) &&
         std::ranges::all_of(text, [](char letter) { return is_host_character(letter); });
}

std::string lid_key(int lid) {
  return "LID " + std::to_string(lid);
}

bool is_lid(std::string_view key) {
  return key.starts_with("LID ");
}

[[gnu::flatten]] bool is_address(std::string_view text) {
  bool dotted = false;
  bool numeric = true;
  for (const char letter : text) {
    if (letter == ':') {
      return true;
    }
    dotted = dotted || letter == '.';
    numeric = numeric && (is_digit(letter) || letter == '.');
  }
  return (dotted && numeric) || is_lid(text);
}

std::string_view short_host_name(std::string_view name) {
  return is_address(name) ? name : name.substr(0, name.find('.'));
}

std::string host_key(std::string_view name) {
  return to_lower(short_host_name(name));
}

[[gnu::flatten]] std::string_view leading_ipv4_address(std::string_view text) {
  text.remove_prefix(text.starts_with(ipv4_mapping) ? ipv4_mapping.size() : 0);
  if (text.size() < block_bytes) {
    return {};
  }
  const auto block = bytes_at<ByteBlock>(&text.front());
  const ByteBlock dots = hits_of('.', block);
  const std::size_t size = first_hit(~(dots | ((block >= '0') & (block <= '9'))));
  const bool is_whole = size < block_bytes && (text[size] == ' ' || text[size] == '<' || text[size] == ',');
  return is_whole && first_hit(dots) < size ? text.substr(0, size) : std::string_view();
}

[[gnu::flatten]] std::string address_key(std::string_view address) {
  constexpr std::size_t longest_address = 64;
  address = until(address, "%<").substr(0, longest_address);
  if (address.starts_with(ipv4_mapping) && has(address, ".")) {
    return std::string(address.substr(ipv4_mapping.size()));
  }
  if (!has(address, ":")) {
    return is_address(address) ? std::string(address) : host_key(address);
  }
  const auto gid = parse_gid(address);
  return gid ? to_text(*gid).substr(is_ipv4_mapped(*gid) ? ipv4_mapping.size() : 0) : host_key(address);
}

}  // namespace fabric_probe::logs
