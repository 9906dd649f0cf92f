#include "support/line_numbers.hpp"

#include <algorithm>

namespace fabric_probe {

std::size_t line_number_at(std::string_view text, std::size_t offset) {
  return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

std::size_t LineTracker::line() {
  const auto read = static_cast<std::size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
  for (; counted_bytes_ + 1 < std::min(read, text_.size()); ++counted_bytes_) {
    line_ += text_[counted_bytes_] == '\n' ? 1 : 0;
  }
  return line_;
}

}  // namespace fabric_probe
