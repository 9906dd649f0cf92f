#include "triage/line_text.hpp"

#include <algorithm>

#include "record/addressing.hpp"
#include "support/text.hpp"

namespace fabric_probe::logs {

[[gnu::flatten]] std::string_view after(std::string_view text, std::string_view marker) {
  // As `find`, but the last letter spares most of its calls to memcmp.
  for (std::size_t at = text.find(marker.front()); at != std::string_view::npos && at + marker.size() <= text.size();
       at = text.find(marker.front(), at + 1)) {
    if (text[at + marker.size() - 1] == marker.back() && text.substr(at, marker.size()) == marker) {
      return text.substr(at + marker.size());
    }
  }
  return {};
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
  constexpr std::size_t longest_name = 128;
  return !text.empty() && text.size() <= longest_name && (is_letter(text[0]) || is_digit(text[0])) &&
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

[[gnu::flatten]] std::string address_key(std::string_view address) {
  constexpr std::string_view mapped = "::ffff:";
  constexpr std::size_t longest_address = 64;
  address = until(address, "%<").substr(0, longest_address);
  if (address.starts_with(mapped) && has(address, ".")) {
    return std::string(address.substr(mapped.size()));
  }
  if (!has(address, ":")) {
    return is_address(address) ? std::string(address) : host_key(address);
  }
  const auto gid = parse_gid(address);
  return gid ? to_text(*gid).substr(is_ipv4_mapped(*gid) ? mapped.size() : 0) : host_key(address);
}

}  // namespace fabric_probe::logs
