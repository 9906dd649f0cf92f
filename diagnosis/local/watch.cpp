#include "diagnosis/local/watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/baselines.hpp"
#include "diagnosis/ethernet/pause_storms.hpp"
#include "record/counter_table.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// A handful of retries between two calls a moment apart is no rate.
constexpr Seconds shortest_retry_window{10};
/// Of one kind on one port or hop. Older ones are dropped, so that the state stays small however often we are called.
constexpr std::size_t most_events_kept = 50;

template <typename Test>
CounterSet counters_where(CounterSet counters, Test test) {
  std::erase_if(counters, [&](const CounterValue& value) { return !test(*value.counter); });
  return counters;
}

/// Zero where a count fell, as when the device was removed and found again.
AerCounts aer_rise(const AerCounts& before, const AerCounts& now) {
  if (now.correctable < before.correctable || now.nonfatal < before.nonfatal || now.fatal < before.fatal) {
    return {};
  }
  return {now.correctable - before.correctable, now.nonfatal - before.nonfatal, now.fatal - before.fatal};
}

class CounterWatcher {
 public:
  CounterWatcher(const RunRecord& record, const std::optional<LocalState>& earlier)
      : record_(record), now_(record.header.started), limits_(record.header.thresholds) {
    watch_.state = {.boot_id = record.nodes.front().boot_id, .read = now_};
    watch_.retries_per_s.resize(record.links.size());
    if (earlier) {
      watch_.state.events = earlier->events;
    }
    if (const auto reason = why_incomparable(earlier)) {
      watch_.gaps.push_back({"retries, flaps and PCIe errors since the last check", *reason});
    } else {
      last_ = &*earlier;
    }
  }

  LocalWatch run() && {
    const NodeSnapshot& snapshot = record_.snapshots.front().snapshot;
    for (LinkIndex link = 0; link < record_.links.size(); ++link) {
      const auto port = std::ranges::find(snapshot.ports, record_.links[link].port, &PortSnapshot::port);
      if (port != snapshot.ports.end()) {
        watch_port(link, port->counters);
        watch_flow_control(watch_.state.ports.back(), port->flow_control);
      }
    }
    for (const HopSample& hop : snapshot.hops) {
      watch_hop(hop);
    }
    if (!restarted_.empty()) {
      watch_.gaps.push_back({"retries or flaps of " + list_some(restarted_),
                             "the port is new, or its counters were reset; the next check compares with this one"});
    }
    expire_events();
    return std::move(watch_);
  }

 private:
  std::optional<std::string> why_incomparable(const std::optional<LocalState>& earlier) const {
    if (!earlier) {
      return "there is no earlier reading to compare with";
    }
    if (earlier->boot_id != watch_.state.boot_id) {
      return "the node has rebooted, which resets its counters";
    }
    if (earlier->read > now_) {
      return "the clock was set back";
    }
    if (now_ - earlier->read > port_history_lifetime) {
      return "the last check is over a week old";
    }
    return std::nullopt;
  }

  void watch_port(LinkIndex link, const CounterSet& counters) {
    const auto counts_flaps = [](const CounterInfo& info) { return info.kind == CounterKind::link_down; };
    WatchedPort& port = watch_.state.ports.emplace_back(WatchedPort{port_identity(record_.port_of(link)),
                                                                    counters_where(counters, counts_flaps),
                                                                    counters_where(counters, counts_resends), now_});
    if (last_ == nullptr || counters.empty()) {
      return;
    }
    const auto before = std::ranges::find(last_->ports, port.identity, &WatchedPort::identity);
    if (before == last_->ports.end()) {
      restarted_.push_back(record_.link_id(link));
      return;
    }
    const CounterSet flaps = counter_changes(before->flap_counters, port.flap_counters);
    const CounterSet retries = counter_changes(before->retry_counters, port.retry_counters);
    const auto was_reset = [](const CounterValue& change) { return change.absent == Absence::reset; };
    if (std::ranges::any_of(flaps, was_reset) || std::ranges::any_of(retries, was_reset)) {
      restarted_.push_back(record_.link_id(link));
    }
    add_event(LocalEventKind::flap, port.identity, link_down_count(flaps).value_or(0), last_->read);
    if (const auto count = retry_count(retries); count && !port.retry_counters.empty()) {
      watch_retries(link, *count, *before, port);
    }
  }

  void watch_retries(LinkIndex link, std::uint64_t count, const WatchedPort& before, WatchedPort& port) {
    const Seconds window = now_ - before.retries_read;
    if (window > Seconds{0}) {
      watch_.retries_per_s[link] = static_cast<double>(count) / window.count();
    }
    if (static_cast<double>(count) > limits_.retries_per_s * std::max(window, shortest_retry_window).count()) {
      add_event(LocalEventKind::retries, port.identity, count, before.retries_read);
    }
    if (window >= Seconds{0} && window < shortest_retry_window) {
      port.retry_counters = before.retry_counters;
      port.retries_read = before.retries_read;
    }
  }

  void watch_flow_control(WatchedPort& port, const std::shared_ptr<const FlowControlReading>& reading) {
    port.flow_control = reading;
    if (last_ == nullptr || !reading) {
      return;
    }
    const auto before = std::ranges::find(last_->ports, port.identity, &WatchedPort::identity);
    const auto changes = before != last_->ports.end() && before->flow_control
                             ? count_changes(*before->flow_control, *reading)
                             : std::nullopt;
    if (!changes) {
      return;
    }
    // A job can keep a healthy port pausing for most of a moment, but not for most of a longer time.
    const bool storms =
        paused_without_end(*changes, EthernetEvent::pause_us_sent, now_ - last_->read, shortest_retry_window);
    add_event(LocalEventKind::pause_storm, port.identity,
              std::max({largest_count(*changes, EthernetEvent::stall_warnings).count,
                        largest_count(*changes, EthernetEvent::stall_errors).count, std::uint64_t{storms ? 1U : 0U}}),
              last_->read);
    const std::uint64_t discards =
        count_on(*changes, EthernetEvent::discards, reading->interfaces.front().settings.pfc.value_or(0));
    if (static_cast<double>(discards) >= limits_.loss_events) {
      add_event(LocalEventKind::discards, port.identity, discards, last_->read);
    }
  }

  void watch_hop(const HopSample& hop) {
    if (!hop.aer) {
      return;
    }
    watch_.state.hops.push_back(hop);
    if (last_ == nullptr) {
      return;
    }
    const auto before = std::ranges::find(last_->hops, hop.lower, &HopSample::lower);
    if (before == last_->hops.end() || !before->aer) {
      return;
    }
    const AerCounts rise = aer_rise(*before->aer, *hop.aer);
    const std::string address = to_text(hop.lower);
    // The threshold is for one probe, which takes about a minute.
    const double minutes = std::max(Seconds(now_ - last_->read).count() / 60, 1.0);
    if (static_cast<double>(rise.correctable) >= limits_.pcie_correctable_errors * minutes) {
      add_event(LocalEventKind::pcie_corrected, address, rise.correctable, last_->read);
    }
    add_event(LocalEventKind::pcie_nonfatal, address, rise.nonfatal, last_->read);
    add_event(LocalEventKind::pcie_fatal, address, rise.fatal, last_->read);
  }

  void add_event(LocalEventKind kind, const std::string& subject, std::uint64_t count, UtcTime after) {
    if (count == 0) {
      return;
    }
    std::vector<LocalEvent>& events = watch_.state.events;
    // A retry window that stayed open is counted again from its start.
    std::erase_if(events, [&](const LocalEvent& event) {
      return kind == LocalEventKind::retries && event.kind == kind && event.subject == subject && event.after == after;
    });
    events.push_back({kind, subject, count, after, now_, watch_.state.boot_id});
  }

  void expire_events() {
    std::vector<LocalEvent>& events = watch_.state.events;
    std::map<std::pair<LocalEventKind, std::string>, std::size_t> newer;
    std::vector<LocalEvent> kept;
    for (auto event = events.rbegin(); event != events.rend(); ++event) {
      event->before = std::min(event->before, now_);  // or a clock that ran ahead would keep it for ever
      event->after = std::min(event->after, event->before);
      if (now_ - event->after <= port_history_lifetime && newer[{event->kind, event->subject}]++ < most_events_kept) {
        kept.push_back(std::move(*event));
      }
    }
    events.assign(kept.rbegin(), kept.rend());
  }

  const RunRecord& record_;
  UtcTime now_;
  const Thresholds& limits_;
  const LocalState* last_ = nullptr;  // null where counters cannot be compared with it
  LocalWatch watch_;
  std::vector<std::string> restarted_;
};

}  // namespace

std::string port_identity(const PortInventory& port) {
  // Some drivers give all the ports of a card one GUID.
  return port.guid != 0 ? fmt::format("{:#018x}:{}", port.guid, port.number)
                        : fmt::format("{}:{}", port.device, port.number);
}

LocalWatch watch_counters(const RunRecord& record, const std::optional<LocalState>& earlier) {
  return CounterWatcher(record, earlier).run();
}

}  // namespace fabric_probe
