#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "record/counters.hpp"
#include "record/inventory.hpp"

namespace fabric_probe {

/// One port's counters, from sysfs, or through RDMA netlink where a container hides that. Never clears one.
class PortCounters {
 public:
  PortCounters(const std::string& sysfs_root, const PortInventory& port);
  ~PortCounters();

  /// Empty where the port has none that we can read; `unreadable_reason` then says why.
  CounterSet read_all() const;
  /// The kinds that are sampled around each flow. Absent where no retry counter is readable.
  std::optional<CounterSet> read_for_flow() const;
  /// The totals of data and packets.
  CounterSet read_traffic() const;
  const std::string& unreadable_reason() const;

  /// How long the kernel caches values: wait this long after traffic ends before the closing reading.
  Seconds cache_lifespan() const;
  /// How often the adapter updates its traffic totals; 0 where each reading asks it afresh.
  Seconds traffic_refresh_period() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The rate in the busier direction between two readings. Where no counter holds bytes, packets count as full ones.
std::optional<Gbps> traffic_between(const CounterSet& before, const CounterSet& after, Seconds time, int mtu_bytes);

/// Watches all of the node's active rail ports together for a moment, and fills in `background_traffic`.
void measure_background_traffic(const std::string& sysfs_root, std::span<PortInventory> ports);

}  // namespace fabric_probe
