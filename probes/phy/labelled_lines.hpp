#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe {

struct LabelledLine {
  std::string key;    // see `label_key`
  std::string label;  // as written
  std::string value;
  std::size_t line = 0;  // 0 where it came from JSON
};

/// Lower case, without blanks: versions of the tools differ in both.
std::string label_key(std::string_view label);
/// In any letter case; `word` is in lower case.
bool mentions(std::string_view text, std::string_view word);
/// The number that the text starts with, as in "61 [-10..80]".
std::optional<double> leading_number(std::string_view text);

/// The "label : value" lines that mlxlink and ethtool print. Headings have an empty value.
class LabelledLines {
 public:
  explicit LabelledLines(std::string_view source) : source_(source) {}
  LabelledLines(std::string_view text, std::string_view source, std::size_t first_line = 1);

  void add(std::string_view label, std::string_view value, std::size_t line = 0);

  const std::vector<LabelledLine>& all() const { return lines_; }
  const LabelledLine* find(std::string_view label) const;
  bool has(std::string_view label) const { return find(label) != nullptr; }
  /// Null where it is missing, empty or "N/A".
  const LabelledLine* known(std::string_view label) const;
  std::string text(std::string_view label) const;

  /// Refuses the output of several ports that could not be told apart, which repeats the label.
  void require_once_at_most(std::string_view label) const;
  /// Refuses text that stops in the middle of a label.
  void require_whole_last_line() const;
  [[noreturn]] void fail(std::string_view cause) const;
  [[noreturn]] void fail_at(const LabelledLine& line, std::string_view expected) const;

 private:
  std::string source_;
  std::vector<LabelledLine> lines_;
  bool last_line_ended_ = true;
};

}  // namespace fabric_probe
