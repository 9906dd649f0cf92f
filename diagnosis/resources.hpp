#pragma once

#include "diagnosis/inquiry.hpp"

namespace fabric_probe {

/// `node-lost`, `memlock` and `qp-exhausted`: what kept a node from being tested.
void judge_resources(Inquiry& inquiry);

}  // namespace fabric_probe
