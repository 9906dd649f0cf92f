#pragma once

#include "record/inventory.hpp"
#include "record/stored/field_rules.hpp"

// The stored members of what discovery finds on a node, under the rules of fields.hpp.

namespace fabric_probe::stored {

void describe(auto& field, Of<PcieLink>) {
  field("gt_per_s", &PcieLink::gigatransfers_per_s, between(0, 1e6));
  field("lanes", &PcieLink::lanes, between(0, 65535));
}

void describe(auto& field, Of<PcieHop>) {
  field("lower", &PcieHop::lower, required);
  field("upper", &PcieHop::upper);
  field("current", &PcieHop::current);
  field("lower_max", &PcieHop::lower_max);
  field("upper_max", &PcieHop::upper_max);
}

void describe(auto& field, Of<GidEntry>) {
  field("index", &GidEntry::index, required);
  field("gid", &GidEntry::gid);
  field("type", &GidEntry::type);
}

void describe(auto& field, Of<PkeyEntry>) {
  field("index", &PkeyEntry::index, required);
  field("pkey", &PkeyEntry::pkey, as_hex);
}

void describe(auto& field, Of<BondMember>) {
  field("netdev", &BondMember::netdev);
  field("pci", &BondMember::pci, required);
  field("state", &BondMember::state);
  field("rate_gbps", &BondMember::rate);
}

void describe(auto& field, Of<PortInventory>) {
  field("device", &PortInventory::device);
  field("number", &PortInventory::number);
  field("use", &PortInventory::use);
  field("use_reason", &PortInventory::use_reason);
  field("family", &PortInventory::family);
  field("software", &PortInventory::software);
  field("supports_rc", &PortInventory::supports_rc);
  field("model", &PortInventory::model);
  field("firmware", &PortInventory::firmware);
  field("driver_version", &PortInventory::driver_version);
  field("guid", &PortInventory::guid, as_hex);
  field("link_layer", &PortInventory::link_layer);
  field("state", &PortInventory::state);
  field("physical_state", &PortInventory::physical_state);
  field("rate_gbps", &PortInventory::rate);
  field("mtu_bytes", &PortInventory::mtu_bytes, between(0, 1 << 20));
  field("lid", &PortInventory::lid);
  field("gids", &PortInventory::gids);
  field("gid_index", &PortInventory::gid_index, between(-1e9, 1e9));  // the job's setting, however wrong
  field("pkeys", &PortInventory::pkeys);
  field("subnet", &PortInventory::subnet);
  field("netdev", &PortInventory::netdev);
  field("neighbour", &PortInventory::neighbour);
  field("bond_members", &PortInventory::bond_members);
  field("pci", &PortInventory::pci);
  field("data_direct_pci", &PortInventory::data_direct_pci);
  field("data_direct_path", &PortInventory::data_direct_path);
  field("numa_node", &PortInventory::numa_node, between(-1, 1e9));
  field("pcie_path", &PortInventory::pcie_path);
  field("background_gbps", &PortInventory::background_traffic);
}

void describe(auto& field, Of<GpuInventory>) {
  field("pci", &GpuInventory::pci, required);
  field("vendor", &GpuInventory::vendor);
  field("model", &GpuInventory::model);
  field("numa_node", &GpuInventory::numa_node, between(-1, 1e9));
  field("on_c2c", &GpuInventory::on_c2c);
  field("port", &GpuInventory::port);
  field("other_ports", &GpuInventory::other_ports);
  field("distance", &GpuInventory::distance);
  field("pcie_path", &GpuInventory::pcie_path);
  field("acs", &GpuInventory::acs);
  field("redirecting_bridges", &GpuInventory::redirecting_bridges);
  field("access", &GpuInventory::access);
  field("access_reason", &GpuInventory::access_reason);
  field("copy_to_gpu_gbps", &GpuInventory::copy_to_gpu);
  field("copy_from_gpu_gbps", &GpuInventory::copy_from_gpu);
}

void describe(auto& field, Of<SharedLimit>) {
  field("what", &SharedLimit::what);
  field("capacity_gbps", &SharedLimit::capacity, required);
  field("ports", &SharedLimit::ports);
  field("host_memory_only", &SharedLimit::host_memory_only);
}

void describe(auto& field, Of<NodeInventory>) {
  field("host", &NodeInventory::host, required);
  field("kernel", &NodeInventory::kernel);
  field("boot_id", &NodeInventory::boot_id);
  field("gpu_driver_version", &NodeInventory::gpu_driver_version);
  field("virtual_machine", &NodeInventory::virtual_machine);
  field("iommu", &NodeInventory::iommu);
  field("ports", &NodeInventory::ports);
  field("gpus", &NodeInventory::gpus);
  field("shared_limits", &NodeInventory::shared_limits);
  field("nccl_settings", &NodeInventory::nccl_settings);
  field("memlock_limit_bytes", &NodeInventory::memlock_limit_bytes);
  field("buffers_shrunk", &NodeInventory::buffers_shrunk);
  field("warnings", &NodeInventory::warnings);
  field("opening_adapters_s", &NodeInventory::opening_adapters);
  field("opening_gpus_s", &NodeInventory::opening_gpus);
}

}  // namespace fabric_probe::stored
