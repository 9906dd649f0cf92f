#pragma once

#include <cstddef>
#include <istream>
#include <sstream>
#include <string>
#include <string_view>

namespace fabric_probe {

/// The line, counted from 1, that holds the byte at `offset`.
std::size_t line_number_at(std::string_view text, std::size_t offset);

/// Feeds a parser that reports no positions, such as the JSON one, and tells the line from how far it has read.
class LineTracker {
 public:
  /// `text` must outlive this.
  explicit LineTracker(std::string_view text) : text_(text), stream_(std::string(text)) {}

  std::istream& stream() { return stream_; }
  /// The line of the last character read. A parser reads one past a number, so a line end belongs to its own line.
  std::size_t line();

 private:
  std::string_view text_;
  std::istringstream stream_;
  std::size_t counted_bytes_ = 0;
  std::size_t line_ = 1;
};

}  // namespace fabric_probe
