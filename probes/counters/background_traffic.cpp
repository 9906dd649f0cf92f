#include <algorithm>
#include <chrono>
#include <deque>
#include <thread>
#include <vector>

#include "probes/counters/port_counters.hpp"

namespace fabric_probe {
namespace {

struct WatchedPort {
  WatchedPort(const std::string& sysfs_root, PortInventory& watched) : port(watched), counters(sysfs_root, watched) {}

  PortInventory& port;
  PortCounters counters;
  CounterSet before;
  std::chrono::steady_clock::time_point since;
};

void watch_together(std::deque<WatchedPort>& ports, bool (*is_wanted)(const WatchedPort&)) {
  constexpr Seconds shortest_watch{0.05};
  constexpr Seconds longest_cache_watch{0.5};
  constexpr double refresh_margin = 1.1;
  constexpr int smallest_usual_mtu_bytes = 1024;

  std::vector<WatchedPort*> watched;
  Seconds watch = shortest_watch;
  for (WatchedPort& one : ports) {
    if (is_wanted(one)) {
      watched.push_back(&one);
      one.since = std::chrono::steady_clock::now();
      one.before = one.counters.read_traffic();
      watch = std::max({watch, std::min(2 * one.counters.cache_lifespan(), longest_cache_watch),
                        one.before.empty() ? Seconds{0} : one.counters.traffic_refresh_period() * refresh_margin});
    }
  }
  if (watched.empty()) {
    return;
  }
  std::this_thread::sleep_for(watch);
  for (WatchedPort* one : watched) {
    const CounterSet after = one->counters.read_traffic();
    one->port.background_traffic = traffic_between(one->before, after, std::chrono::steady_clock::now() - one->since,
                                                   one->port.mtu_bytes.value_or(smallest_usual_mtu_bytes));
  }
}

}  // namespace

std::optional<Gbps> traffic_between(const CounterSet& before, const CounterSet& after, Seconds time, int mtu_bytes) {
  const CounterSet changes = counter_changes(before, after);
  // The largest, never the sum: that is the busier direction, and some counters are parts of others.
  std::optional<std::uint64_t> bytes;
  std::optional<std::uint64_t> packets;
  for (const CounterValue& value : after) {
    const auto change = std::ranges::find(changes, value.counter, &CounterValue::counter);
    if (change != changes.end() && change->absent) {
      continue;
    }
    const std::uint64_t moved = change == changes.end() ? 0 : change->count;
    const CounterKind kind = value.counter->kind;
    if (kind == CounterKind::packets) {
      packets = std::max(packets.value_or(0), moved);
    } else if (kind == CounterKind::data_words || kind == CounterKind::data_bytes) {
      bytes = std::max(bytes.value_or(0), kind == CounterKind::data_words ? moved * 4 : moved);
    }
  }
  if (!bytes && packets) {
    bytes = *packets * static_cast<std::uint64_t>(mtu_bytes);
  }
  return bytes ? std::optional(rate_of(*bytes, time)) : std::nullopt;
}

void measure_background_traffic(const std::string& sysfs_root, std::span<PortInventory> ports) {
  std::deque<WatchedPort> watched;
  for (PortInventory& port : ports) {
    if (port.use == PortUse::rail && port.state == PortState::active) {
      watched.emplace_back(sysfs_root, port);
    }
  }
  watch_together(watched, [](const WatchedPort& /*one*/) { return true; });
  // Totals that lag may have shown the end of a job that is over, so a port that seems busy gets a second look.
  watch_together(watched, [](const WatchedPort& one) {
    return one.counters.traffic_refresh_period() > Seconds{0} && one.port.background_traffic > Gbps{};
  });
}

}  // namespace fabric_probe
