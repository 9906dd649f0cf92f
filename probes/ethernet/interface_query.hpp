#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/flow_control.hpp"
#include "record/pci.hpp"
#include "record/physical.hpp"

namespace fabric_probe {

/// What `dcb pfc show` and `dcb app show` print.
struct DcbSettings {
  std::optional<PrioritySet> pfc;
  std::string dscp_priorities;  // as in QosSettings
};

struct InterfaceAnswer {
  std::vector<Statistic> statistics;  // what `ethtool -S` prints
  std::optional<DcbSettings> dcb;     // absent where the driver has no DCB, as on a virtual function
};

/// The seam to the kernel's network interfaces. It is given the interface's name and the PCI function that must own
/// it, and throws where it has no answer.
using InterfaceQuery = std::function<InterfaceAnswer(const std::string& name, const PciAddress& owner)>;

/// Changes nothing, and needs no privilege.
InterfaceAnswer ask_kernel_about_interface(const std::string& name, const PciAddress& owner);

/// By DCB_CMD_IEEE_GET. Absent where the kernel or the driver refuses.
std::optional<DcbSettings> ask_kernel_for_dcb(const std::string& name);
/// The netlink message that answers it.
std::optional<DcbSettings> parse_dcb_reply(std::string_view message);

}  // namespace fabric_probe
