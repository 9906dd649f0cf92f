#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "record/counters.hpp"
#include "record/flow_control.hpp"
#include "record/pci.hpp"
#include "record/units.hpp"

namespace fabric_probe {

/// A port's counters as the next `local` call will compare against them.
struct WatchedPort {
  std::string identity;  // its GUID, which outlives a renaming; else "device:port"
  CounterSet flap_counters;
  CounterSet retry_counters;
  UtcTime retries_read;  // lags behind where calls come too fast to give a rate
  std::shared_ptr<const FlowControlReading> flow_control;
};

enum class LocalEventKind { flap, retries, pause_storm, discards, pcie_corrected, pcie_nonfatal, pcie_fatal };
constexpr auto spellings(LocalEventKind) {
  return std::array{"flap", "retries", "pause-storm", "discards", "pcie-corrected", "pcie-nonfatal", "pcie-fatal"};
}

/// Something that a counter showed between two calls.
struct LocalEvent {
  LocalEventKind kind = LocalEventKind::flap;
  std::string subject;  // a port's identity, or the address of a PCIe hop's lower end
  std::uint64_t count = 0;
  UtcTime after;
  UtcTime before;
  std::string boot_id;
};

/// What one `local` call hands to the next on the same node.
struct LocalState {
  std::string boot_id;
  UtcTime read;
  std::vector<WatchedPort> ports;
  std::vector<HopSample> hops;
  std::vector<LocalEvent> events;  // oldest first
};

void write_local_state(std::ostream& out, const LocalState& state);
/// Both throw InputError.
LocalState read_local_state(const std::filesystem::path& file);
LocalState parse_local_state(std::string_view text, std::string_view file_name);

}  // namespace fabric_probe
