#pragma once

#include <optional>
#include <string_view>

#include "probes/phy/labelled_lines.hpp"
#include "record/physical.hpp"
#include "support/input.hpp"

// What mlxlink and mstlink print. The readers throw InputError.

namespace fabric_probe {

bool is_mlxlink_text(const LabelledLines& lines);
PhysicalReading read_mlxlink_text(const LabelledLines& lines);

/// The JSON is whole, and holds only the tool's error.
class ToolComplaint : public InputError {
 public:
  ToolComplaint(std::string_view source, const std::string& message)
      : InputError(source, "the tool reported: " + message), complaint("the tool reported: " + message) {}

  std::string complaint;
};

/// A line starts with a brace. What stands before and after the document, such as a prompt, is passed over.
bool holds_json(std::string_view text);
PhysicalReading read_mlxlink_json(std::string_view text, std::string_view source, std::size_t first_line = 1);

/// From the CSV file of `--amber_collect`; absent where it has no such columns.
std::optional<PlrCounts> read_amber_plr(std::string_view csv);

}  // namespace fabric_probe
