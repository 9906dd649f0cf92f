#pragma once

#include <span>

#include "diagnosis/audits/audit_view.hpp"
#include "diagnosis/audits/audits.hpp"
#include "diagnosis/inquiry.hpp"

// What only RoCE has: priorities, pause frames, incast and bonds. docs/roce.md gives the rules.

namespace fabric_probe {

/// QoS settings, the priority of the job's traffic, pause storms, and the state of bonds' members.
void audit_ethernet(const AuditView& view, Audit& audit);

/// Before the plain flows are judged, since a bad member harms some of them. Asks for retests.
void judge_bond_members(Inquiry& inquiry);

/// After the plain flows are judged: discards and pauses that explain their findings, and the incast rounds.
void judge_under_load(Inquiry& inquiry);

/// Completes the finding on flows that lost packets under load and none in isolation.
void explain_loss_under_load(const Inquiry& inquiry, std::span<const FlowIndex> examples, Finding& finding);

void add_incast_figures(const RunRecord& record, std::span<LinkResult> rows);

}  // namespace fabric_probe
