#include "record/stored/json_writer.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ostream>

#include "record/stored/json_value.hpp"

namespace fabric_probe::stored {
namespace {

constexpr std::size_t longest_number_text = 32;

}  // namespace

void JsonWriter::formatted(auto value) {
  start_entry();
  const char* const end = fmt::format_to(extend(longest_number_text), FMT_COMPILE("{}"), value);
  buffer_.resize(end - buffer_.data());
}

void JsonWriter::integer(std::int64_t value) {
  formatted(value);
}

void JsonWriter::count(std::uint64_t value) {
  formatted(value);
}

void JsonWriter::number(double value) {
  std::isfinite(value) ? formatted(value) : null();
}

void JsonWriter::rounded_number(double value, int significant_digits) {
  std::array<char, longest_number_text> digits{};
  const char* const end =
      std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, significant_digits).ptr;
  std::isfinite(value) ? literal({digits.data(), end}) : null();
}

void JsonWriter::text(std::string_view value) {
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
  std::ranges::all_of(value, is_plain) ? plain_text(value) : literal(json_string(value));
}

void JsonWriter::end_line() {
  buffer_.push_back('\n');
  follows_entry_ = false;
}

void JsonWriter::discard(std::size_t bytes) {
  std::shift_left(buffer_.begin(), buffer_.end(), static_cast<std::ptrdiff_t>(bytes));
  buffer_.resize(buffer_.size() - bytes);
}

void JsonWriter::drain_to(std::ostream& out) {
  out << pending();
  buffer_.clear();
}

void JsonWriter::space_entry(bool after_comma) {
  if (depth_ > 0 && depth_ <= line_depth_ && !std::exchange(keeps_line_, false)) {
    start_line(depth_);
  } else if (after_comma) {
    buffer_.push_back(' ');
  }
}

void JsonWriter::start_line(int depth) {
  const std::size_t indent = 2 * static_cast<std::size_t>(depth);
  buffer_.push_back('\n');
  std::fill_n(extend(indent), indent, ' ');
}

void JsonWriter::literal(std::string_view word) {
  start_entry();
  word.copy(extend(word.size()), word.size());
}

void JsonWriter::open(char bracket) {
  start_entry();
  buffer_.push_back(bracket);
  ++depth_;
  follows_entry_ = false;
}

void JsonWriter::close(char bracket) {
  if (follows_entry_ && depth_ <= line_depth_) {
    start_line(depth_ - 1);
  }
  buffer_.push_back(bracket);
  --depth_;
  follows_entry_ = true;
}

}  // namespace fabric_probe::stored
