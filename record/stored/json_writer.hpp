#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <utility>

namespace fabric_probe::stored {

/// Appends JSON to a buffer with no document in between. A large run writes tens of millions of values, so the
/// common steps are inline.
class JsonWriter {
 public:
  enum class Spacing { compact, readable };
  explicit JsonWriter(Spacing spacing = Spacing::compact) : spaced_(spacing == Spacing::readable) {}

  void open_object() { open('{'); }
  void close_object() { close('}'); }
  void open_list() { open('['); }
  void close_list() { close(']'); }
  /// One of our own names.
  JsonWriter& key(std::string_view name) {
    plain_text(name);
    return end_key();
  }
  JsonWriter& escaped_key(std::string_view name) {
    text(name);
    return end_key();
  }

  void null() { literal("null"); }
  void boolean(bool value) { literal(value ? "true" : "false"); }
  void integer(std::int64_t value);
  void count(std::uint64_t value);
  /// The shortest digits that read back as the same value; null when it is not finite.
  void number(double value);
  void rounded_number(double value, int significant_digits);
  /// Always ASCII. Bytes that are not UTF-8 become the text "\xNN", as a terminal shows them.
  void text(std::string_view value);
  /// Text of our own making, which needs no escaping.
  void plain_text(std::string_view value) {
    start_entry();
    char* const at = extend(value.size() + 2);
    at[0] = '"';
    value.copy(at + 1, value.size());
    at[value.size() + 1] = '"';
  }

  /// From now on, each entry of a container this deep or less starts a line. The outermost has depth 1.
  void break_lines_to(int depth) { line_depth_ = depth; }
  void keep_next_on_line() { keeps_line_ = true; }
  /// Ends a top-level value.
  void end_line();

  std::string_view pending() const { return {buffer_.data(), buffer_.size()}; }
  /// Forgets the start of what is pending.
  void discard(std::size_t bytes);
  bool worth_draining() const { return buffer_.size() >= drain_bytes; }
  void drain_to(std::ostream& out);

 private:
  static constexpr std::size_t drain_bytes = 1 << 18;

  char* extend(std::size_t bytes) {
    buffer_.resize(buffer_.size() + bytes);
    return buffer_.end() - bytes;
  }
  void start_entry() {
    const bool needs_comma = std::exchange(follows_entry_, true);
    if (std::exchange(follows_key_, false)) {
      return;
    }
    if (needs_comma) {
      buffer_.push_back(',');
    }
    if (spaced_) {
      space_entry(needs_comma);
    }
  }
  JsonWriter& end_key() {
    buffer_.push_back(':');
    if (spaced_) {
      buffer_.push_back(' ');
    }
    follows_key_ = true;
    return *this;
  }
  void space_entry(bool after_comma);
  void start_line(int depth);
  void literal(std::string_view word);
  void formatted(auto value);
  void open(char bracket);
  void close(char bracket);

  fmt::memory_buffer buffer_;
  bool spaced_;
  int depth_ = 0;
  int line_depth_ = 0;
  bool follows_entry_ = false;
  bool follows_key_ = false;
  bool keeps_line_ = false;
};

}  // namespace fabric_probe::stored
