#pragma once

#include "probes/ethernet/interface_query.hpp"
#include "tests/common/files.hpp"
#include "tests/doubles/verbs_double.hpp"

namespace fabric_probe {

/// Adds the host's bonds to a sysfs tree that has their adapters. Member M of port P is the interface ethPpM.
void write_bonds(const ScratchFolder& sysfs, const DoubleHost& host);

/// Answers for those interfaces, with the packets that the double has seen. Empty where the host has no bond.
InterfaceQuery bond_interfaces(const VerbsDouble& verbs, std::size_t host_number, const DoubleHost& host);

}  // namespace fabric_probe
