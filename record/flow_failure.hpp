#pragma once

#include <string>

#include "record/flow.hpp"

namespace fabric_probe {

/// "a small write got no reply", with any detail in brackets.
std::string to_text(const FlowFailure& failure);

}  // namespace fabric_probe
