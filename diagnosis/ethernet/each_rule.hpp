#pragma once

#include "diagnosis/ethernet/ethernet.hpp"
#include "diagnosis/ethernet/port_loads.hpp"

namespace fabric_probe {

void audit_qos_drift(const AuditView& view, const PortLoads& ports, Audit& audit);
void audit_job_priority(const AuditView& view, const PortLoads& ports, Audit& audit);
void audit_pause_storms(const AuditView& view, const PortLoads& ports, Audit& audit);
void audit_bond_members(const AuditView& view, Audit& audit);

/// Takes the cable out of findings that the receiving adapter's own counters explain.
void judge_discards_and_pauses(Inquiry& inquiry, const PortLoads& ports);
void judge_incast(Inquiry& inquiry, const PortLoads& ports);

}  // namespace fabric_probe
