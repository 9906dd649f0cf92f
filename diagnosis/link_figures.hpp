#pragma once

#include <vector>

#include "diagnosis/inquiry.hpp"

namespace fabric_probe {

/// Each link's row: its status from the findings, and its figures from flows with partners that are not at fault.
/// `scatter` is the standard deviation of one sample, as a share.
std::vector<LinkResult> describe_links(const Inquiry& inquiry, double scatter);

}  // namespace fabric_probe
