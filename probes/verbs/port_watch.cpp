#include "probes/verbs/port_watch.hpp"

#include <algorithm>
#include <numeric>

namespace fabric_probe {

void add_port_counts(const FlowControlReading& before, const FlowControlReading& after, FlowRole role,
                     EndDetail& detail) {
  auto changes = count_changes(before, after);
  if (!changes) {
    return;
  }
  detail.counts = std::move(*changes);
  const EthernetEvent data = role == FlowRole::sender ? EthernetEvent::packets_sent : EthernetEvent::packets_received;
  std::vector<std::uint64_t> packets;
  for (std::size_t member = 0; member < before.interfaces.size(); ++member) {
    packets.push_back(count_on(*count_changes(before.interfaces[member], after.interfaces[member]), data, UINT8_MAX));
  }
  const std::uint64_t total = std::reduce(packets.begin(), packets.end());
  if (packets.size() > 1 && total > 0) {
    constexpr double nearly_all = 0.9;  // the rest is other traffic
    const auto busiest = std::ranges::max_element(packets);
    detail.bond_member = static_cast<double>(*busiest) >= nearly_all * static_cast<double>(total)
                             ? std::optional(static_cast<MemberIndex>(busiest - packets.begin()))
                             : std::nullopt;
  }
}

}  // namespace fabric_probe
