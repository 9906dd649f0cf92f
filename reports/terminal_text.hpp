#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

// Layout for a terminal. All text passes through printable() here, so callers hand it over raw.

namespace fabric_probe {

enum class Ink { plain, bold, green, yellow, red };

struct InkedText {
  std::string text;
  Ink ink = Ink::plain;
};

struct GridColumn {
  std::string heading;
  bool right_aligned = false;
};

using GridRow = std::vector<InkedText>;

class TerminalText {
 public:
  TerminalText(std::ostream& out, bool colour) : out_(out), colour_(colour) {}

  void blank_line();
  /// The pieces that are not empty, two spaces apart.
  void line(const GridRow& pieces);
  /// Wrapped between words, with later lines indented to the end of the prefix.
  void paragraph(std::string_view prefix, std::string_view text);
  void grid(const std::vector<GridColumn>& columns, std::vector<GridRow> rows);

 private:
  std::string inked(const InkedText& safe) const;

  std::ostream& out_;
  bool colour_;
};

}  // namespace fabric_probe
