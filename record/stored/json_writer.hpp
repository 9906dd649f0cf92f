#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

namespace fabric_probe::stored {

/// Appends JSON to a buffer with no document in between: a large run writes millions of values.
class JsonWriter {
 public:
  enum class Spacing { compact, readable };
  explicit JsonWriter(Spacing spacing = Spacing::compact) : spaced_(spacing == Spacing::readable) {}

  void open_object() { open('{'); }
  void close_object() { close('}'); }
  void open_list() { open('['); }
  void close_list() { close(']'); }
  /// One of our own names, which need no escaping.
  JsonWriter& key(std::string_view name);
  JsonWriter& escaped_key(std::string_view name);

  void null() { literal("null"); }
  void boolean(bool value) { literal(value ? "true" : "false"); }
  void integer(std::int64_t value);
  void count(std::uint64_t value);
  /// The shortest digits that read back as the same value; null when it is not finite.
  void number(double value);
  void rounded_number(double value, int significant_digits);
  /// Always ASCII. Bytes that are not UTF-8 become the text "\xNN", as a terminal shows them.
  void text(std::string_view value);

  /// From now on, each entry of a container this deep or less starts a line. The outermost has depth 1.
  void break_lines_to(int depth) { line_depth_ = depth; }
  void keep_next_on_line() { keeps_line_ = true; }
  /// Ends a top-level value.
  void end_line();

  std::string& buffer() { return buffer_; }
  bool worth_draining() const { return buffer_.size() >= drain_bytes; }
  void drain_to(std::ostream& out);

 private:
  static constexpr std::size_t drain_bytes = 1 << 18;

  void start_entry();
  void start_line(int depth);
  JsonWriter& end_key();
  void literal(std::string_view word);
  void open(char bracket);
  void close(char bracket);

  std::string buffer_;
  bool spaced_;
  int depth_ = 0;
  int line_depth_ = 0;
  bool follows_entry_ = false;
  bool follows_key_ = false;
  bool keeps_line_ = false;
};

}  // namespace fabric_probe::stored
