#include <fmt/format.h>
#include <infiniband/mad.h>

#include <algorithm>
#include <deque>
#include <thread>
#include <unordered_map>

#include "probes/far_end/management_port.hpp"
#include "probes/switches/subnet_discovery.hpp"
#include "probes/switches/switch_collector.hpp"
#include "record/hca_filter.hpp"

namespace fabric_probe {
namespace {

using SweepClock = std::chrono::steady_clock;

// Of the performance class's first capability mask.
constexpr std::uint32_t has_wide_data_counters = 1U << 9 | 1U << 10;
constexpr std::uint32_t has_reed_solomon_counters = 1U << 14;

constexpr std::uint32_t first_reed_solomon_mode = 2;  // of PortInfoExtended's FEC modes
constexpr Gbps slowest_lane_that_needs_fec{50};
constexpr int most_failures_of_a_switch = 3;
constexpr std::size_t most_switches_on_a_path = 16;
constexpr int lids_in_a_block = 64;
constexpr std::uint64_t bytes_in_a_data_word = 4;

struct ErrorField {
  PortCount count;
  MAD_FIELDS narrow;
  MAD_FIELDS wide;
};

constexpr auto error_fields = std::to_array<ErrorField>({
    {&PortCounts::symbol_errors, IB_PC_ERR_SYM_F, IB_PC_EXT_ERR_SYM_F},
    {&PortCounts::receive_errors, IB_PC_ERR_RCV_F, IB_PC_EXT_ERR_RCV_F},
    {&PortCounts::integrity_errors, IB_PC_ERR_LOCALINTEG_F, IB_PC_EXT_ERR_LOCALINTEG_F},
    {&PortCounts::link_recoveries, IB_PC_LINK_RECOVERS_F, IB_PC_EXT_LINK_RECOVERS_F},
    {&PortCounts::link_downs, IB_PC_LINK_DOWNED_F, IB_PC_EXT_LINK_DOWNED_F},
    {&PortCounts::transmit_discards, IB_PC_XMT_DISCARDS_F, IB_PC_EXT_XMT_DISCARDS_F},
});

SweepClock::time_point time_after(Seconds limit) {
  return SweepClock::now() + std::chrono::duration_cast<SweepClock::duration>(limit);
}

/// Sends one query at a time, no faster than the bound.
class PacedQueries {
 public:
  PacedQueries(const PortInventory& port, SweepClock::time_point deadline) : management_(port, deadline) {}

  void set_deadline(SweepClock::time_point deadline) { management_.set_deadline(deadline); }
  std::uint64_t count() const { return count_; }

  ManagementData counters(const SwitchAddress& address, int port, unsigned attribute) {
    wait_for_turn();
    return management_.ask_counters(address.lid, port, attribute);
  }

  ManagementData attribute(const SwitchAddress& address, unsigned attribute, int modifier) {
    wait_for_turn();
    return management_.ask_along(address.route, attribute, static_cast<unsigned>(modifier));
  }

 private:
  void wait_for_turn() {
    std::this_thread::sleep_until(next_turn_);
    next_turn_ = time_after(Seconds(1 / most_switch_queries_per_s));
    ++count_;
  }

  ManagementPort management_;
  SweepClock::time_point next_turn_;
  std::uint64_t count_ = 0;
};

/// Reads one switch's ports, and gives up on it after a few failures.
class SwitchReader {
 public:
  SwitchReader(PacedQueries& queries, const SwitchAddress& address) : queries_(queries), address_(address) {}

  void read(SweptPort& port, std::string& unread_reason) {
    try {
      if (address_.lid == 0 || address_.lid > IB_MAX_UCAST_LID) {
        throw ManagementError("no subnet manager has given the switch an address");
      }
      if (failures_ < most_failures_of_a_switch) {
        port.counts = read_counts(*port.number);
        add_fec_counts(port);
      }
    } catch (const ManagementError& error) {
      ++failures_;
      unread_reason = error.what();
    }
  }

 private:
  PortCounts read_counts(int port) {
    if (!abilities_) {
      abilities_ = queries_.counters(address_, port, CLASS_PORT_INFO);
    }
    const bool has_wide_errors = (ability(IB_CPI_CAPMASK2_F) & has_wide_error_counters) != 0;
    PortCounts counts;
    if (!has_wide_errors) {
      ManagementData narrow = queries_.counters(address_, port, IB_GSI_PORT_COUNTERS);
      for (const ErrorField& field : error_fields) {
        counts.*field.count = mad_get_field(narrow.data(), 0, field.narrow);
      }
    }
    if (has_wide_errors || (ability(IB_CPI_CAPMASK_F) & has_wide_data_counters) != 0) {
      ManagementData wide = queries_.counters(address_, port, IB_GSI_PORT_COUNTERS_EXT);
      const auto value = [&](MAD_FIELDS field) { return mad_get_field64(wide.data(), 0, field); };
      counts.sent_bytes = value(IB_PC_EXT_XMT_BYTES_F) * bytes_in_a_data_word;
      counts.received_bytes = value(IB_PC_EXT_RCV_BYTES_F) * bytes_in_a_data_word;
      counts.sent_packets = value(IB_PC_EXT_XMT_PKTS_F);
      counts.received_packets = value(IB_PC_EXT_RCV_PKTS_F);
      for (const ErrorField& field : has_wide_errors ? std::span(error_fields) : std::span<const ErrorField>()) {
        counts.*field.count = value(field.wide);
      }
    }
    return counts;
  }

  /// The attribute has another layout without Reed-Solomon FEC, which only the slower lanes can do without.
  void add_fec_counts(SweptPort& port) {
    if (!answers_for_fec_ || (ability(IB_CPI_CAPMASK_F) & has_reed_solomon_counters) == 0 || !port.rate) {
      return;
    }
    try {
      if (*port.rate < slowest_lane_that_needs_fec * *port.lanes) {
        ManagementData info = queries_.attribute(address_, IB_ATTR_PORT_INFO_EXT, *port.number);
        if (mad_get_field(info.data(), 0, IB_PORT_EXT_FEC_MODE_ACTIVE_F) < first_reed_solomon_mode) {
          return;
        }
      }
      ManagementData data = queries_.counters(address_, *port.number, IB_GSI_PORT_EXT_SPEEDS_COUNTERS);
      port.counts.corrected_blocks = mad_get_field(data.data(), 0, IB_PESC_PORT_FEC_CORR_BLOCK_CTR_F);
      port.counts.uncorrectable_blocks = mad_get_field(data.data(), 0, IB_PESC_PORT_FEC_UNCORR_BLOCK_CTR_F);
    } catch (const ManagementError&) {
      answers_for_fec_ = false;  // the attribute is optional
    }
  }

  std::uint32_t ability(MAD_FIELDS mask) { return mad_get_field(abilities_->data(), 0, mask); }

  PacedQueries& queries_;
  const SwitchAddress& address_;
  std::optional<ManagementData> abilities_;
  bool answers_for_fec_ = true;
  int failures_ = 0;
};

class InfinibandCollector final : public SwitchCollector {
 public:
  SwitchSweep sweep(const SweepScope& scope, Seconds limit) override {
    const auto started = SweepClock::now();
    deadline_ = time_after(limit);
    subnets_.clear();
    SwitchSweep sweep;
    try {
      discover(scope, sweep);
    } catch (const ManagementError& error) {
      sweep.omissions.emplace_back(error.what());
    }
    keep_ports_in_scope(scope, sweep);
    const auto counted_from = SweepClock::now();
    read_counters(sweep);
    for (const ReachedSubnet& reached : subnets_) {
      sweep.queries += reached.subnet.queries + reached.queries.count();
    }
    sweep.at = Seconds(counted_from.time_since_epoch());
    sweep.took = SweepClock::now() - started;
    return sweep;
  }

  std::vector<ForwardingPath> forwarding_paths(std::span<const AdapterPair> pairs, Seconds limit) override {
    deadline_ = time_after(limit);
    std::vector<ForwardingPath> paths(pairs.size());
    for (ReachedSubnet& reached : subnets_) {
      reached.queries.set_deadline(deadline_);
      std::unordered_map<std::uint64_t, const SweptNode*> switch_of;  // by its own GUID, and by its adapters'
      for (const SweptNode& node : reached.subnet.switches) {
        switch_of[node.guid] = &node;
        for (const SweptPort& port : node.ports) {
          if (port.peer && port.peer->kind == NodeKind::adapter) {
            switch_of[port.peer->guid] = &node;
          }
        }
      }
      for (std::size_t index = 0; index < pairs.size() && SweepClock::now() < deadline_; ++index) {
        if (switch_of.contains(pairs[index].sender_guid) && switch_of.contains(pairs[index].receiver_guid)) {
          paths[index] = follow_tables(reached, switch_of, pairs[index]);
        }
      }
    }
    return paths;
  }

 private:
  struct ReachedSubnet {
    ReachedSubnet(const PortInventory& port, SweepClock::time_point deadline)
        : queries(port, deadline), subnet(discover_subnet(port, deadline)) {}

    PacedQueries queries;  // first, since opening it says best why the port cannot be used
    Subnet subnet;
    std::map<std::pair<std::uint64_t, int>, std::optional<ManagementData>> table_blocks;  // by switch and block
  };

  void discover(const SweepScope& scope, SwitchSweep& sweep) {
    std::vector<PortInventory> ports = active_infiniband_ports();
    std::erase_if(ports, [&](const PortInventory& port) {
      const auto has_it = [&](const auto& rail) { return std::ranges::count(rail, port.guid) > 0; };
      return !HcaFilter(scope.hca_filter).selects(port.device, port.number) ||
             (!scope.rails.empty() && std::ranges::none_of(scope.rails, has_it));
    });
    if (ports.empty()) {
      throw ManagementError("this node has no active InfiniBand port to ask through");
    }
    for (const PortInventory& port : ports) {
      const auto has_it = [&](const ReachedSubnet& reached) { return reached.subnet.adapter_lids.contains(port.guid); };
      try {
        if (std::ranges::none_of(subnets_, has_it) && SweepClock::now() < deadline_) {
          const Subnet& subnet = subnets_.emplace_back(port, deadline_).subnet;
          sweep.nodes.insert(sweep.nodes.end(), subnet.switches.begin(), subnet.switches.end());
        }
      } catch (const ManagementError& error) {
        if (std::ranges::count(sweep.omissions, std::string_view(error.what())) == 0) {
          sweep.omissions.emplace_back(error.what());
        }
      }
    }
  }

  /// The cables between switches come first, since a host can read its own.
  void read_counters(SwitchSweep& sweep) {
    std::deque<std::pair<SweptNode*, SwitchReader>> readers;
    for (ReachedSubnet& reached : subnets_) {
      for (SweptNode& node : sweep.nodes) {
        if (const auto address = reached.subnet.addresses.find(node.guid); address != reached.subnet.addresses.end()) {
          readers.emplace_back(&node, SwitchReader(reached.queries, address->second));
        }
      }
    }
    for (const bool towards_hosts : {false, true}) {
      for (auto& [node, reader] : readers) {
        for (SweptPort& port : node->ports) {
          if (port.state <= PortState::down || towards_hosts != (port.peer && port.peer->kind == NodeKind::adapter)) {
            continue;
          }
          if (SweepClock::now() < deadline_) {
            reader.read(port, node->unread_reason);
          }
          if (SweepClock::now() >= deadline_ && !port.counts.symbol_errors) {
            node->unread_reason = "time ran out; allow more with --deadline";
          }
        }
      }
    }
  }

  static std::optional<int> exit_port(ReachedSubnet& reached, std::uint64_t switch_guid, int lid) {
    const auto [block, is_new] = reached.table_blocks.try_emplace({switch_guid, lid / lids_in_a_block});
    try {
      if (is_new) {
        block->second = reached.queries.attribute(reached.subnet.addresses.at(switch_guid), IB_ATTR_LINEARFORWTBL,
                                                  lid / lids_in_a_block);
      }
    } catch (const ManagementError&) {
      return std::nullopt;
    }
    return block->second ? std::optional<int>(block->second->at(lid % lids_in_a_block)) : std::nullopt;
  }

  static ForwardingPath follow_tables(ReachedSubnet& reached,
                                      const std::unordered_map<std::uint64_t, const SweptNode*>& switch_of,
                                      const AdapterPair& pair) {
    const auto lid = reached.subnet.adapter_lids.find(pair.receiver_guid);
    const SweptNode* at = switch_of.at(pair.sender_guid);
    for (ForwardingPath path; lid != reached.subnet.adapter_lids.end() && path.size() < most_switches_on_a_path;) {
      const auto port = std::ranges::find(at->ports, exit_port(reached, at->guid, lid->second), &SweptPort::number);
      if (port == at->ports.end() || !port->peer) {
        break;
      }
      path.push_back(*port->number);
      if (port->peer->kind == NodeKind::adapter) {
        return port->peer->guid == pair.receiver_guid ? path : ForwardingPath();
      }
      at = switch_of.at(port->peer->guid);
    }
    return {};
  }

  SweepClock::time_point deadline_;
  std::deque<ReachedSubnet> subnets_;
};

}  // namespace

std::unique_ptr<SwitchCollector> make_infiniband_collector() {
  return std::make_unique<InfinibandCollector>();
}

}  // namespace fabric_probe
