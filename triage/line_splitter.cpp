#include "triage/line_splitter.hpp"

#include <algorithm>

#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t piece_overlap = 1024;

}  // namespace

void LineSplitter::feed(std::string_view bytes) {
  split(decoder_.feed(bytes));
}

void LineSplitter::finish() {
  split(decoder_.finish());
  deliver(held_);
  held_.clear();
}

void LineSplitter::split(std::string_view text) {
  std::size_t newline = text.find('\n');
  std::size_t carriage_return = text.find('\r');
  std::size_t start = 0;
  for (std::size_t end = 0; (end = std::min(newline, carriage_return)) != std::string_view::npos; start = end + 1) {
    const std::string_view piece = text.substr(start, end - start);
    if (held_.empty() && piece.size() <= longest_piece) {
      deliver(piece);
    } else {
      hold(piece);
      deliver(held_);
      held_.clear();
    }
    if (end == newline) {
      ++line_;
      newline = text.find('\n', end + 1);
    } else {
      carriage_return = text.find('\r', end + 1);
    }
  }
  hold(text.substr(start));
}

void LineSplitter::hold(std::string_view text) {
  while (held_.size() + text.size() > longest_piece) {
    const std::size_t room = longest_piece - held_.size();
    held_ += text.substr(0, room);
    text.remove_prefix(room);
    deliver(held_);
    held_.erase(0, longest_piece - piece_overlap);
  }
  held_ += text;
}

void LineSplitter::deliver(std::string_view text) {
  if (text.empty()) {
    return;
  }
  std::size_t escape = text.find('\x1b');
  if (escape == std::string_view::npos) {
    receiver_(text, line_);
    return;
  }
  plain_.clear();
  for (; escape != std::string_view::npos; escape = text.find('\x1b')) {
    plain_ += text.substr(0, escape);
    text.remove_prefix(escape + 1);
    if (text.starts_with('[')) {
      const auto last = static_cast<std::size_t>(std::ranges::find_if(text, is_letter) - text.begin());
      text.remove_prefix(std::min(last + 1, text.size()));
    }
  }
  plain_ += text;
  receiver_(plain_, line_);
}

}  // namespace fabric_probe::logs
