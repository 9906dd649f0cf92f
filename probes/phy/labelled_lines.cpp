#include "probes/phy/labelled_lines.hpp"

#include <algorithm>

#include "support/colour_codes.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {

std::string label_key(std::string_view label) {
  std::string key = to_lower(label);
  std::erase_if(key, [](char letter) { return letter == ' ' || letter == '\t'; });
  return key;
}

bool mentions(std::string_view text, std::string_view word) {
  return to_lower(text).find(word) != std::string::npos;
}

std::optional<double> leading_number(std::string_view text) {
  text = trim(text);
  return parse_number(text.substr(0, text.find_first_not_of("0123456789+-.eE")));
}

LabelledLines::LabelledLines(std::string_view text, std::string_view source, std::size_t first_line) : source_(source) {
  std::string plain = without_colours(text);
  // Text pasted from a web page or a mail is padded with no-break spaces.
  for (std::size_t at = 0; (at = plain.find("\xc2\xa0", at)) != std::string::npos;) {
    plain[at] = plain[at + 1] = ' ';
  }
  std::size_t number = first_line - 1;
  for (std::string_view line : split(plain, '\n')) {
    ++number;
    line.remove_prefix(std::min(line.find_first_not_of("> \t"), line.size()));
    last_line_ended_ = line.empty();
    if (const std::size_t colon = line.find(':'); !line.empty()) {
      add(line.substr(0, colon), colon == std::string_view::npos ? "" : line.substr(colon + 1), number);
    }
  }
}

void LabelledLines::add(std::string_view label, std::string_view value, std::size_t line) {
  lines_.push_back({label_key(label), std::string(trim(label)), std::string(trim(value)), line});
}

const LabelledLine* LabelledLines::find(std::string_view label) const {
  const auto found = std::ranges::find(lines_, label_key(label), &LabelledLine::key);
  return found == lines_.end() ? nullptr : &*found;
}

const LabelledLine* LabelledLines::known(std::string_view label) const {
  const LabelledLine* const line = find(label);
  return line == nullptr || line->value.empty() || to_lower(line->value).starts_with("n/a") ? nullptr : line;
}

std::string LabelledLines::text(std::string_view label) const {
  const LabelledLine* const line = known(label);
  return line == nullptr ? "" : line->value;
}

void LabelledLines::require_once_at_most(std::string_view label) const {
  const LabelledLine* const first = find(label);
  for (const LabelledLine& line : lines_) {
    if (first != nullptr && &line != first && line.key == first->key) {
      throw InputError(source_, line.line, "a second '" + line.label + "': save each port's output whole");
    }
  }
}

void LabelledLines::require_whole_last_line() const {
  if (last_line_ended_ || lines_.empty()) {
    return;
  }
  const LabelledLine& last = lines_.back();
  const bool prompt_or_fence = last.label.find_first_of("#$%`") != std::string::npos;
  if (last.value.empty() && !prompt_or_fence) {
    throw InputError(source_, last.line, "truncated: it stops in the middle of a line");
  }
}

void LabelledLines::fail(std::string_view cause) const {
  throw InputError(source_, cause);
}

void LabelledLines::fail_at(const LabelledLine& line, std::string_view expected) const {
  constexpr std::size_t most_quoted = 60;
  const std::string cause = "'" + line.label.substr(0, most_quoted) + "' is truncated or damaged: expected " +
                            std::string(expected) + ", not '" + line.value.substr(0, most_quoted) + "'";
  throw line.line == 0 ? InputError(source_, cause) : InputError(source_, line.line, cause);
}

}  // namespace fabric_probe
