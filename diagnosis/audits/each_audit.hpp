#pragma once

#include <vector>

#include "diagnosis/audits/audit_view.hpp"
#include "diagnosis/audits/audits.hpp"
#include "diagnosis/layout.hpp"

namespace fabric_probe {

/// Returns, by node, whether it lacks a device.
std::vector<bool> audit_missing_devices(const AuditView& view, Audit& audit);
void audit_down_ports(const AuditView& view, Audit& audit);
void audit_port_rates(const AuditView& view, Audit& audit);
void audit_flaps(const AuditView& view, Audit& audit);
void audit_cabling(const AuditView& view, Audit& audit);
void audit_pcie_hops(const AuditView& view, Audit& audit);
void audit_gpudirect(const AuditView& view, Audit& audit);
void audit_gpu_coverage(const AuditView& view, const Layout& layout, Audit& audit);
/// A node that lacks a device is left out: its far GPU is that same finding.
void audit_gpu_affinity(const AuditView& view, const std::vector<bool>& lacks_device, Audit& audit);
void audit_nccl_settings(const AuditView& view, Audit& audit);
void audit_partition_index(const AuditView& view, Audit& audit);
void audit_drift(const AuditView& view, Audit& audit);
void audit_coverage(const AuditView& view, Audit& audit);

}  // namespace fabric_probe
