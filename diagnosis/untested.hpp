#pragma once

#include <span>
#include <vector>

#include "diagnosis/inquiry.hpp"

namespace fabric_probe {

/// Why each untested link is so, and whether the run as a whole fell short.
std::vector<Gap> explain_untested(const Inquiry& inquiry, std::span<const LinkResult> rows);

Coverage coverage_of(const Inquiry& inquiry);

}  // namespace fabric_probe
