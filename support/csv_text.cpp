#include "support/csv_text.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t longest_quoted_cell = 4096;
constexpr std::size_t most_cells_in_a_row = 1024;
constexpr std::string_view decimal_digits = "0123456789";

/// With no-break spaces, which come with text pasted from a web page or formatted by a spreadsheet, as plain ones.
std::string tidy_cell(std::string_view raw) {
  std::string cell;
  while (!raw.empty()) {
    const std::size_t space_bytes = raw.starts_with("\xC2\xA0") ? 2 : raw.starts_with("\xE2\x80\xAF") ? 3 : 0;
    cell += space_bytes > 0 ? ' ' : raw.front();
    raw.remove_prefix(std::max<std::size_t>(space_bytes, 1));
  }
  return std::string(trim(cell));
}

bool could_group_thousands(std::string_view number, std::size_t mark) {
  const std::size_t end = std::min(number.find_first_not_of(decimal_digits, mark + 1), number.size());
  return mark > 0 && end - mark == 4 && number.front() != '0' && number.find_first_not_of(decimal_digits) <= 3;
}

}  // namespace

bool CsvRows::next() {
  if (rest_.empty()) {
    return false;
  }
  line_ = next_line_++;
  cells_.clear();
  for (bool row_ended = false; !row_ended;) {
    std::string cell = take_cell();
    if (cells_.size() < most_cells_in_a_row) {
      cells_.push_back(std::move(cell));
    }
    row_ended = rest_.empty() || rest_.front() == '\n';
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
  }
  return true;
}

std::string CsvRows::take_cell() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(separator_ == '\t' ? " " : " \t"), rest_.size()));
  if (auto quoted = take_quoted_cell()) {
    return std::move(*quoted);
  }
  const std::array ends{'\n', separator_, separator_ == ' ' ? '\t' : separator_};
  const std::string_view cell = rest_.substr(0, rest_.find_first_of(ends.data(), 0, ends.size()));
  rest_.remove_prefix(cell.size());
  return tidy_cell(cell);
}

/// A quote that nothing closes properly is plain text, so that a stray one in a banner swallows no rows.
std::optional<std::string> CsvRows::take_quoted_cell() {
  if (!rest_.starts_with('"')) {
    return std::nullopt;
  }
  const std::string_view window = rest_.substr(0, longest_quoted_cell);
  std::string cell;
  std::size_t at = 1;
  for (; at < window.size() && (window[at] != '"' || window.substr(at).starts_with("\"\"")); ++at) {
    cell += window[at];
    at += window[at] == '"' ? 1 : 0;
  }
  if (at >= window.size()) {
    return std::nullopt;
  }
  const std::size_t end = std::min(rest_.find_first_not_of(separator_ == ' ' ? "" : " ", at + 1), rest_.size());
  if (end < rest_.size() && rest_[end] != separator_ && rest_[end] != '\n') {
    return std::nullopt;
  }
  next_line_ += std::ranges::count(cell, '\n');
  rest_.remove_prefix(end);
  return tidy_cell(cell);
}

DecimalMark decimal_mark_of(std::string_view number) {
  const std::size_t last = number.find_last_of(".,");
  if (last == std::string_view::npos || number.find_first_not_of("0123456789.,' +-eE") != std::string_view::npos) {
    return DecimalMark::unknown;
  }
  const bool is_point = number[last] == '.';
  if (number.find(number[last]) != last) {
    return is_point ? DecimalMark::comma : DecimalMark::point;  // only a thousands mark repeats
  }
  if (number.find_first_not_of(decimal_digits) == last && could_group_thousands(number, last)) {
    return DecimalMark::unknown;
  }
  return is_point ? DecimalMark::point : DecimalMark::comma;
}

std::optional<double> parse_local_number(std::string_view text, DecimalMark mark) {
  const char decimal = mark == DecimalMark::comma ? ',' : '.';
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == decimal) {
      plain += '.';
    } else if (std::string_view(".,' ").find(text[at]) == std::string_view::npos) {
      plain += text[at];
    } else if (!could_group_thousands(text, at) || plain.find('.') != std::string::npos) {
      return std::nullopt;
    }
  }
  return parse_number(plain);
}

}  // namespace fabric_probe
