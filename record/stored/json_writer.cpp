#include "record/stored/json_writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ostream>
#include <utility>

#include "record/stored/json_value.hpp"

namespace fabric_probe::stored {
namespace {

using DigitBuffer = std::array<char, 32>;

template <typename... Arguments>
std::string_view digits_of(DigitBuffer& digits, Arguments... arguments) {
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), arguments...).ptr};
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
  start_entry();
  buffer_ += '"';
  buffer_ += name;
  buffer_ += '"';
  return end_key();
}

JsonWriter& JsonWriter::escaped_key(std::string_view name) {
  text(name);
  return end_key();
}

void JsonWriter::integer(std::int64_t value) {
  DigitBuffer digits;
  literal(digits_of(digits, value));
}

void JsonWriter::count(std::uint64_t value) {
  DigitBuffer digits;
  literal(digits_of(digits, value));
}

void JsonWriter::number(double value) {
  DigitBuffer digits;
  literal(std::isfinite(value) ? digits_of(digits, value) : "null");
}

void JsonWriter::rounded_number(double value, int significant_digits) {
  DigitBuffer digits;
  literal(std::isfinite(value) ? digits_of(digits, value, std::chars_format::general, significant_digits) : "null");
}

void JsonWriter::text(std::string_view value) {
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
  if (!std::all_of(value.begin(), value.end(), is_plain)) {
    literal(json_string(value));
    return;
  }
  start_entry();
  buffer_ += '"';
  buffer_ += value;
  buffer_ += '"';
}

void JsonWriter::end_line() {
  buffer_ += '\n';
  follows_entry_ = false;
}

void JsonWriter::drain_to(std::ostream& out) {
  out << buffer_;
  buffer_.clear();
}

void JsonWriter::start_entry() {
  const bool needs_comma = std::exchange(follows_entry_, true);
  if (std::exchange(follows_key_, false)) {
    return;
  }
  if (needs_comma) {
    buffer_ += ',';
  }
  if (depth_ > 0 && depth_ <= line_depth_ && !std::exchange(keeps_line_, false)) {
    start_line(depth_);
  } else if (needs_comma && spaced_) {
    buffer_ += ' ';
  }
}

void JsonWriter::start_line(int depth) {
  buffer_ += '\n';
  buffer_.append(2 * static_cast<std::size_t>(depth), ' ');
}

JsonWriter& JsonWriter::end_key() {
  buffer_ += ':';
  if (spaced_) {
    buffer_ += ' ';
  }
  follows_key_ = true;
  return *this;
}

void JsonWriter::literal(std::string_view word) {
  start_entry();
  buffer_ += word;
}

void JsonWriter::open(char bracket) {
  start_entry();
  buffer_ += bracket;
  ++depth_;
  follows_entry_ = false;
}

void JsonWriter::close(char bracket) {
  if (follows_entry_ && depth_ <= line_depth_) {
    start_line(depth_ - 1);
  }
  buffer_ += bracket;
  --depth_;
  follows_entry_ = true;
}

}  // namespace fabric_probe::stored
