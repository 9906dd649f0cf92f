#include "diagnosis/audits/audits.hpp"

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/ethernet/ethernet.hpp"

namespace fabric_probe {

Audit audit_hosts(const RunRecord& record, const Baseline* baseline) {
  return audit_hosts(record, baseline, Layout(record));
}

Audit audit_hosts(const RunRecord& record, const Baseline* baseline, const Layout& layout) {
  Audit audit;
  if (record.header.source == Source::imported) {  // it has no inventory
    return audit;
  }
  const AuditView view(record, baseline);
  const std::vector<bool> lacks_device = audit_missing_devices(view, audit);
  audit_down_ports(view, audit);
  audit_port_rates(view, audit);
  audit_flaps(view, audit);
  audit_cabling(view, audit);
  audit_pcie_hops(view, audit);
  audit_gpudirect(view, audit);
  audit_gpu_coverage(view, layout, audit);
  audit_gpu_affinity(view, lacks_device, audit);
  audit_nccl_settings(view, audit);
  audit_partition_index(view, audit);
  audit_ethernet(view, audit);
  audit_drift(view, audit);
  audit_coverage(view, audit);
  return audit;
}

}  // namespace fabric_probe
