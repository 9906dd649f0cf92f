#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "triage/fact_keeper.hpp"
#include "triage/formats/line_format.hpp"

namespace fabric_probe::logs {

/// Fills in the event from the fields that the row lists and the line holds.
void read_fields(FactKeeper& keeper, const LineFormat& format, const LogLine& line, LogEvent& event);

/// "mlx5_0" or "mlx5_0:1", else nothing.
std::string_view rdma_port_name(std::string_view word);
/// The key of the address or name that the text starts with; empty where there is none.
std::string peer_named(std::string_view text);
/// Empty for a word that is no PCI address.
std::string pci_named(std::string_view word);
/// As libibverbs words it; empty for an unknown status.
std::string_view completion_status_text(std::int64_t status);

}  // namespace fabric_probe::logs
