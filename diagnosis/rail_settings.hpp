#pragma once

#include "diagnosis/inquiry.hpp"

namespace fabric_probe {

/// Ports whose partition keys or MTU differ from the rest of their rail. Both are read, and so need no retest.
void judge_rail_settings(Inquiry& inquiry);

}  // namespace fabric_probe
