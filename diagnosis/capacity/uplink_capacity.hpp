#pragma once

#include "diagnosis/flow_causes.hpp"

namespace fabric_probe {

/// Adds a finding for leaves whose uplinks together carry too little under load, and takes from `flows` the congestion
/// that this, or a job of another size than the baseline's, explains.
void judge_uplink_capacity(Inquiry& inquiry, FlowDiagnosis& flows);

}  // namespace fabric_probe
