#include "topology/maps/map_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "support/text.hpp"

namespace fabric_probe {

bool MapLines::next() {
  while (!rest_.empty()) {
    const std::size_t end = rest_.find('\n');
    line_ = trim(rest_.substr(0, end));
    unterminated_ = end == std::string_view::npos;
    rest_.remove_prefix(unterminated_ ? rest_.size() : end + 1);
    ++number_;
    if (!line_.empty()) {
      return true;
    }
  }
  return false;
}

bool MapLines::is_last() const {
  return rest_.find_first_not_of(" \t\n") == std::string_view::npos;
}

bool MapLines::stops_inside(std::initializer_list<std::string_view> lower_case_words) const {
  return unterminated_ && std::ranges::any_of(lower_case_words,
                                              [&](std::string_view word) { return word.starts_with(to_lower(line_)); });
}

InputError MapLines::truncated(std::string_view inside) const {
  return error(fmt::format("the {} is truncated: it ends inside {}; save the whole of it again", noun_, inside));
}

InputError MapLines::unreadable(std::string_view what) const {
  return is_last() ? truncated(what) : error(fmt::format("cannot read this as {}: {}", what, line_.substr(0, 80)));
}

std::string_view LineScanner::rest() const {
  return trim(rest_);
}

bool LineScanner::take(std::string_view literal) {
  if (!rest().starts_with(literal)) {
    return false;
  }
  rest_ = rest().substr(literal.size());
  return true;
}

std::optional<std::uint64_t> LineScanner::number(int base) {
  rest_ = rest();
  const auto digits = rest_.substr(0, rest_.find_first_not_of(base == 16 ? "0123456789abcdefABCDEFx" : "0123456789"));
  rest_.remove_prefix(digits.size());
  return parse_unsigned(digits, base);
}

std::string_view LineScanner::word() {
  rest_ = rest();
  const std::string_view found = rest_.substr(0, rest_.find_first_of(" \t"));
  rest_.remove_prefix(found.size());
  return found;
}

std::optional<std::string_view> LineScanner::enclosed(char opening, char closing) {
  const std::string_view text = rest();
  const std::size_t end = text.starts_with(opening) ? text.find(closing, 1) : std::string_view::npos;
  if (end == std::string_view::npos) {
    return std::nullopt;
  }
  rest_ = text.substr(end + 1);
  return text.substr(1, end - 1);
}

std::optional<std::uint64_t> parse_map_guid(std::string_view text) {
  std::string digits = to_lower(trim(text));
  std::erase(digits, ':');
  return digits.starts_with("0x") || digits.size() == 16 ? parse_unsigned(digits, 16) : std::nullopt;
}

}  // namespace fabric_probe
