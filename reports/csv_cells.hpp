#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fabric_probe {

/// Quoted where need be, and never a formula.
std::string csv_text(std::string_view raw);

/// Empty where unmeasured.
std::string csv_number(std::optional<double> value);

}  // namespace fabric_probe
