#pragma once

#include <string_view>

namespace fabric_probe {

/// One line on standard error, safe for a terminal whatever the message holds.
void print_error(std::string_view message);
void print_warning(std::string_view message);

/// A line that the next one, or any message, replaces. Shown only to a person at a terminal.
void show_status(std::string_view text);
/// Clears it, leaving a last line in its place if one is given.
void end_status(std::string_view last_line = {});

bool stdout_takes_colour();

}  // namespace fabric_probe
