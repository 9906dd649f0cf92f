#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fabric_probe {

struct PciAddress {
  std::uint32_t domain = 0;
  std::uint8_t bus = 0;
  std::uint8_t device = 0;
  std::uint8_t function = 0;

  friend auto operator<=>(const PciAddress&, const PciAddress&) = default;
};

/// Numerically, since sysfs, CUDA and NVML differ in letter case and domain width. The domain may be left out.
std::optional<PciAddress> parse_pci_address(std::string_view text);
/// "0000:44:00.0".
std::string to_text(const PciAddress& address);

struct PcieLink {
  double gigatransfers_per_s = 0;
  int lanes = 0;

  friend bool operator==(const PcieLink&, const PcieLink&) = default;
};

/// "32 GT/s x16".
std::string to_text(const PcieLink& link);

/// One physical PCIe link. A value that is unreadable or meaningless (width 0) is absent.
struct PcieHop {
  PciAddress lower;                 // the endpoint, or a switch's upstream port
  std::optional<PciAddress> upper;  // the root port, or a switch's downstream port
  std::optional<PcieLink> current;  // at discovery, when an idle device may have slowed it
  std::optional<PcieLink> lower_max;
  std::optional<PcieLink> upper_max;
};

/// AER totals since boot, summed over both ends of a hop.
struct AerCounts {
  std::uint64_t correctable = 0;
  std::uint64_t nonfatal = 0;
  std::uint64_t fatal = 0;
};

struct HopSample {
  PciAddress lower;
  std::optional<PcieLink> under_load;  // the best seen while a flow crossed it
  std::optional<AerCounts> aer;
};

}  // namespace fabric_probe
