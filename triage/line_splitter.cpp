#include "triage/line_splitter.hpp"

#include <algorithm>
#include <utility>

#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t encoding_mark_bytes = 4;
constexpr std::size_t piece_overlap = 1024;

}  // namespace

void LineSplitter::feed(std::string_view bytes) {
  if (!encoding_) {
    const std::size_t wanted = std::min(bytes.size(), encoding_mark_bytes - undecoded_.size());
    undecoded_ += bytes.substr(0, wanted);
    bytes.remove_prefix(wanted);
    if (undecoded_.size() < encoding_mark_bytes) {
      return;
    }
    choose_encoding();
  }
  decode(bytes);
}

void LineSplitter::finish() {
  if (!encoding_) {
    choose_encoding();
  }
  deliver(held_);
  held_.clear();
}

void LineSplitter::choose_encoding() {
  const std::string start = std::exchange(undecoded_, {});
  const auto zeros_from = [&](std::size_t at) {
    return start.size() == encoding_mark_bytes && start[at] == 0 && start[at + 2] == 0 && start[1 - at] != 0;
  };
  const bool little = start.starts_with("\xff\xfe");
  const bool big = start.starts_with("\xfe\xff");
  encoding_ = little || zeros_from(1) ? Encoding::utf16_little
              : big || zeros_from(0)  ? Encoding::utf16_big
                                      : Encoding::utf8;
  decode(std::string_view(start).substr(little || big ? 2 : start.starts_with("\xef\xbb\xbf") ? 3 : 0));
}

void LineSplitter::decode(std::string_view bytes) {
  if (encoding_ == Encoding::utf8) {
    split(bytes);
    return;
  }
  // Every message that matters is ASCII.
  undecoded_ += bytes;
  const std::size_t low = encoding_ == Encoding::utf16_little ? 0 : 1;
  std::string text(undecoded_.size() / 2, '?');
  for (std::size_t unit = 0; unit < text.size(); ++unit) {
    if (undecoded_[2 * unit + 1 - low] == 0 && (undecoded_[2 * unit + low] & 0x80) == 0) {
      text[unit] = undecoded_[2 * unit + low];
    }
  }
  undecoded_.erase(0, 2 * text.size());
  split(text);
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
