#include "probes/sim/simulated_node.hpp"

#include <fmt/format.h>

#include <numeric>
#include <stdexcept>
#include <utility>

#include "probes/sim/dice.hpp"
#include "probes/sim/dim_lane.hpp"
#include "probes/sim/inventory.hpp"
#include "probes/sim/ladder.hpp"
#include "record/addressing.hpp"

namespace fabric_probe::sim {
namespace {

constexpr Seconds discovery_time{0.3};
constexpr Seconds cuda_start_time{1};
constexpr Seconds snapshot_time{0.05};
constexpr Seconds prepare_time{0.01};
constexpr Seconds connect_time{0.02};
constexpr Seconds resolution_timeout{1};
constexpr Seconds finish_time{0.03};
constexpr std::uint64_t least_locked_bytes = mebibyte / 4;
constexpr std::uint64_t buffer_bytes = 8 * mebibyte;
constexpr double wait_ticks_per_s = 250e6;
constexpr double cnps_per_s = 250e3;  // one each 4 us, while packets are being marked

std::uint64_t as_count(double count) {
  return static_cast<std::uint64_t>(count);
}

/// A healthy sender waits now and then for credits, too briefly to lower its rate.
double background_wait_s(const Fabric& fabric, const Flow& flow, double packets) {
  const double mean_ticks = fabric.scenario().untidy.congestion_ticks * packets;
  if (mean_ticks == 0) {
    return 0;
  }
  const double ends_factor =
      (fabric.port(flow.sender.port).sending.wait_factor + fabric.port(flow.receiver.port).receiving.wait_factor) / 2;
  Dice dice(fabric.scenario().seed, Draw::waiting, flow.id, flow.sender.port, flow.receiver.port);
  return mean_ticks * ends_factor * dice.exponential() / wait_ticks_per_s;
}

/// Moves one end's counters. Both ends draw the same events.
void count_flow(const Fabric& fabric, const Flow& flow, const Outcome& outcome, FlowRole role, CounterBank& bank) {
  const bool sends = role == FlowRole::sender;
  if (sends && outcome.failure && outcome.failure->completion_status) {
    bank.add(Mlx5::req_cqe_error, 1);
    bank.add(Mlx5::local_ack_timeout_err, outcome.failure->completion_status == retry_exceeded_status ? 6 : 0);
  }
  const double packets = outcome.packets();
  if (flow.loops_back() || packets == 0) {
    return;
  }
  bank.add(sends ? Mlx5::port_xmit_packets : Mlx5::port_rcv_packets, as_count(packets));
  bank.add(sends ? Mlx5::port_xmit_data : Mlx5::port_rcv_data, as_count(bytes_in(outcome.rate, outcome.active) / 4));
  if (outcome.timeouts > 0) {
    Dice dice(fabric.scenario().seed, Draw::events, flow.id, flow.sender.port, flow.receiver.port);
    const std::uint64_t gaps = dice.poisson(packets * outcome.loss);
    bank.add(sends ? Mlx5::packet_seq_err : Mlx5::out_of_sequence, gaps);
    bank.add(sends ? Mlx5::local_ack_timeout_err : Mlx5::duplicate_request, dice.poisson(packets * outcome.timeouts));
    if (const Port& receiver = fabric.port(flow.receiver.port); !sends && receiver.counts_damage && gaps > 0) {
      const std::uint64_t damaged = as_count(static_cast<double>(gaps) * receiver.rx.loss / outcome.loss + 0.5);
      bank.add(Mlx5::port_rcv_errors, damaged);
      bank.add(Mlx5::symbol_error, damaged);
    }
  }
  const double waited_s = outcome.active.count() * (1 - (1 - outcome.congested_share) * (1 - outcome.held_back_share)) +
                          background_wait_s(fabric, flow, packets);
  if (fabric.scenario().link_layer == LinkLayer::infiniband) {
    bank.add(Mlx5::port_xmit_wait, sends ? as_count(waited_s * wait_ticks_per_s) : 0);
  } else {
    bank.add(sends ? Mlx5::rp_cnp_handled : Mlx5::np_cnp_sent, as_count(waited_s * cnps_per_s));
    bank.add(Mlx5::np_ecn_marked_roce_packets, sends ? 0 : as_count(2 * waited_s * cnps_per_s));
  }
}

// The coordinator passes an address on without reading it, so its opaque fields carry what the peer cannot look up.
void store_terminal(const Terminal& terminal, EndAddress& address) {
  address.port_guid = guid_of(terminal.port);
  address.pkey = terminal.pkey;
  address.gpu_memory = terminal.gpu.has_value();
  address.buffer_address = static_cast<std::uint64_t>(terminal.gpu.value_or(0));
  address.remote_key = terminal.routable_gid ? 1 : 0;
}

Terminal load_terminal(const Fabric& fabric, const EndAddress& address) {
  if (address.port_guid - first_guid >= fabric.port_count() ||
      address.buffer_address >= static_cast<std::uint64_t>(fabric.scenario().rails)) {
    throw std::invalid_argument("the peer's address is not in this simulation");
  }
  return {static_cast<PortId>(address.port_guid - first_guid),
          address.gpu_memory ? std::optional{static_cast<int>(address.buffer_address)} : std::nullopt,
          address.remote_key == 1, address.pkey};
}

}  // namespace

SimulatedNode::SimulatedNode(const Fabric& fabric, const Clock& clock, Traffic& traffic, int node)
    : fabric_(fabric), clock_(clock), traffic_(traffic), node_(node), gpu_used_(fabric.scenario().rails) {
  adapters_.reserve(fabric.scenario().rails);
  for (PortId id = fabric.id_of(node, 0); id < fabric.id_of(node + 1, 0); ++id) {
    if (!fabric.port(id).missing) {
      adapters_.push_back({id, CounterBank(fabric, id)});
    }
  }
  selected_.assign(adapters_.size(), true);
}

bool SimulatedNode::silent_after(Seconds wait) const {
  const auto silent_from = fabric_.host(node_).silent_from;
  return silent_from && *silent_from <= clock_.since_first_flow() + (clock_.first_flow ? wait : Seconds{0});
}

NodeInventory SimulatedNode::discover(const DiscoverRequest& request) {
  const ProbeSettings& settings = request.settings;
  usual_flow_ = {.message_bytes = settings.message_bytes,
                 .queue_depth = settings.queue_depth,
                 .queue_pairs = std::max(1, settings.queue_pairs)};
  NodeInventory inventory = inventory_of(fabric_, node_, settings);
  for (std::size_t port = 0; port < adapters_.size(); ++port) {
    selected_[port] = inventory.ports[port].use == PortUse::rail;
  }
  const bool starts_cuda = fabric_.scenario().gpus && settings.memory != MemoryChoice::host;
  took_ = discovery_time + (starts_cuda ? cuda_start_time : Seconds{0});
  return inventory;
}

void SimulatedNode::sample_hops(int position, std::vector<HopSample>& hops) const {
  const PortId id = fabric_.id_of(node_, position);
  const auto sample = [&](Hop hop, bool loaded) {
    if (fabric_.scenario().virtual_machines) {
      hops.push_back({pci_of(fabric_, id, hop), loaded ? std::optional{PcieLink{2.5, 1}} : std::nullopt});
      return;
    }
    constexpr Seconds uptime{3600};
    const HopState& state = fabric_.port(id).hops[static_cast<int>(hop)];
    const Seconds erring_for =
        state.errors_since ? clock_.since_first_flow() - *state.errors_since : uptime + clock_.now;
    hops.push_back({pci_of(fabric_, id, hop), loaded ? std::optional{fabric_.trained_link(id, hop)} : std::nullopt,
                    AerCounts{.correctable = as_count(state.errors_per_s * erring_for.count())}});
  };
  if (const auto adapter = std::ranges::find(adapters_, id, &Adapter::id); adapter != adapters_.end()) {
    sample(Hop::adapter, adapter->carried_flow);
  }
  if (fabric_.scenario().gpus) {
    sample(Hop::gpu, gpu_used_[position]);
  }
  if (const auto hop = management_hop(fabric_, id)) {
    hops.push_back({hop->lower, std::nullopt, AerCounts{}});
  }
  if (fabric_.pcie_switch_of(id) == id && !fabric_.scenario().virtual_machines) {
    sample(Hop::uplink, std::ranges::any_of(adapters_, [&](const Adapter& adapter) {
             return adapter.carried_host_flow && fabric_.pcie_switch_of(adapter.id) == id;
           }));
  }
}

NodeSnapshot SimulatedNode::snapshot(const SnapshotRequest& /*request*/) {
  const Seconds now = clock_.since_first_flow();
  NodeSnapshot snapshot;
  snapshot.ports.reserve(adapters_.size());
  for (std::size_t index = 0; index < adapters_.size(); ++index) {
    if (!selected_[index]) {
      continue;
    }
    Adapter& adapter = adapters_[index];
    const Port& port = fabric_.port(adapter.id);
    const bool down = fabric_.down_during(adapter.id, now, now).has_value();
    adapter.counters.advance_to(now);
    snapshot.ports.push_back({static_cast<PortIndex>(index), down ? PortState::down : PortState::active,
                              down ? Gbps{10} : port.rate,
                              port.has_counters ? adapter.counters.read_all() : CounterSet{},
                              port.has_counters ? "" : "no counter folders, and RDMA netlink gave none"});
    snapshot.ports.back().physical = read_dim_lane(fabric_, adapter.id, clock_.now, now);
    snapshot.ports.back().flow_control = adapter.ethernet.read(fabric_, adapter.id, clock_.now);
  }
  snapshot.hops.reserve(spellings(Hop{}).size() * gpu_used_.size());
  for (int position = 0; position < fabric_.scenario().rails; ++position) {
    sample_hops(position, snapshot.hops);
  }
  took_ = snapshot_time;
  return snapshot;
}

std::optional<FlowFailure> SimulatedNode::refusal(const FlowEnd& wanted) const {
  const PortId id = adapters_.at(wanted.port).id;
  const Host& host = fabric_.host(node_);
  const auto refuse = [&](FlowStage stage, FailureCause cause, std::string detail) {
    return FlowFailure{.stage = stage, .cause = cause, .seen_at = wanted.role, .detail = std::move(detail)};
  };
  if (host.memlock_limit_bytes && *host.memlock_limit_bytes < least_locked_bytes) {
    return refuse(FlowStage::resources, FailureCause::memlock,
                  fmt::format("ibv_reg_mr: Cannot allocate memory; the limit is {} bytes", *host.memlock_limit_bytes));
  }
  if (wanted.gpu && (!host.gpudirect || !fabric_.scenario().gpus || *wanted.gpu >= gpu_used_.size())) {
    return refuse(FlowStage::resources, FailureCause::gpu_memory, "the GPU's memory cannot be registered");
  }
  if (fabric_.port(id).qps_exhausted) {
    return refuse(FlowStage::resources, FailureCause::qp_exhausted,
                  fmt::format("ibv_create_qp: Cannot allocate memory after 0 of {} QPs; the device allows 131072",
                              usual_flow_.queue_pairs));
  }
  if (fabric_.down_during(id, clock_.since_first_flow(), clock_.since_first_flow())) {
    return refuse(FlowStage::addressing, FailureCause::port_down, "the port is not active");
  }
  return std::nullopt;
}

PreparedEnd SimulatedNode::open(const FlowEnd& wanted, End& end) const {
  if (auto failure = refusal(wanted)) {
    return {.failure = std::move(failure)};
  }
  const PortId id = adapters_[wanted.port].id;
  const Port& port = fabric_.port(id);
  const LinkLayer layer = fabric_.scenario().link_layer;
  const bool roce = layer == LinkLayer::ethernet;
  const std::vector<GidEntry> gids = gids_of(fabric_, id);
  const auto chosen = [&] { return choose_gid_index(layer, gids, fabric_.host(node_).nccl_settings).value_or(0); };
  const int gid_index = !roce ? 0 : wanted.gid_index ? *wanted.gid_index : chosen();
  const auto gid = std::ranges::find(gids, gid_index, &GidEntry::index);
  if (gid == gids.end()) {
    return {.failure = FlowFailure{.stage = FlowStage::addressing,
                                   .cause = FailureCause::bad_gid,
                                   .seen_at = wanted.role,
                                   .detail = fmt::format("GID index {} is empty", gid_index)}};
  }
  const std::vector<PkeyEntry> pkeys = pkeys_of(port);
  const auto pkey = std::ranges::find(pkeys, wanted.pkey_index, &PkeyEntry::index);
  end.own() = {id, wanted.gpu, !roce || gid_index == port.routable_gid_index,
               pkey == pkeys.end() ? std::uint16_t{0} : pkey->pkey};
  end.prepared = true;

  EndAddress address{.lid = lid_of(fabric_, id),
                     .gid = gid->gid,
                     .mtu_bytes = mtu_bytes,
                     .needs_global_route = roce,
                     .queue_pairs = std::vector<std::uint32_t>(end.flow.queue_pairs),
                     .buffer_bytes = buffer_bytes};
  std::iota(address.queue_pairs.begin(), address.queue_pairs.end(), static_cast<std::uint16_t>(wanted.flow_id));
  store_terminal(end.own(), address);
  return {.address = std::move(address)};
}

std::vector<PreparedEnd> SimulatedNode::prepare(const PrepareRequest& request) {
  ends_.clear();
  ends_.reserve(request.ends.size());
  std::vector<PreparedEnd> prepared;
  prepared.reserve(request.ends.size());
  for (const FlowEnd& wanted : request.ends) {
    End& end = ends_.emplace_back(End{.flow = usual_flow_, .role = wanted.role, .port = wanted.port});
    end.flow.id = wanted.flow_id;
    end.kind = wanted.kind;
    end.flow.duration = wanted.duration;
    end.flow.label = wanted.flow_label;
    end.flow.one_route = wanted.one_route;
    end.flow.patience = wanted.patience;
    if (wanted.message_bytes) {
      end.flow.message_bytes = wanted.message_bytes;
    }
    prepared.push_back(open(wanted, end));
  }
  took_ += prepare_time;
  return prepared;
}

std::vector<ConnectedEnd> SimulatedNode::connect(const ConnectRequest& request) {
  took_ = connect_time;
  std::vector<ConnectedEnd> connected(ends_.size());
  for (std::size_t index = 0; index < ends_.size(); ++index) {
    End& end = ends_[index];
    CounterBank& counters = adapters_[end.port].counters;
    counters.advance_to(clock_.since_first_flow());
    end.opening = counters.values();
    if (const auto& peer = request.peers.at(index); peer && end.prepared) {
      end.peer() = load_terminal(fabric_, *peer);
      end.connected = true;
      if (!neighbours_resolve(fabric_, end.own().port, end.peer().port)) {
        took_ = resolution_timeout;
        connected[index].failure = {.stage = FlowStage::addressing,
                                    .cause = FailureCause::no_answer,
                                    .seen_at = end.role,
                                    .detail = "ibv_modify_qp: Connection timed out"};
      }
    }
  }
  return connected;
}

void SimulatedNode::offer(const MeasureRequest& request, Traffic& traffic) const {
  for (std::size_t index = 0; index < std::min(ends_.size(), request.go.size()); ++index) {
    if (request.go[index] && ends_[index].connected && ends_[index].role == FlowRole::sender) {
      traffic.add(ends_[index].flow);
      if (const Flow& flow = ends_[index].flow; ends_[index].kind == FlowKind::incast) {
        traffic.incasts[flow.receiver.port].push_back(flow.sender.port);
      }
    }
  }
}

MeasuredEnd SimulatedNode::run(End& end) {
  Adapter& adapter = adapters_[end.port];
  Outcome outcome = traffic_.outcome(end.flow);
  if (const auto effect = apply_flow_control(fabric_, end.flow, traffic_.incasts, outcome)) {
    end.port_counts = adapter.ethernet.count(fabric_.port(end.flow.receiver.port), *effect, outcome, end.role);
  }
  took_ = std::max(took_, outcome.took);
  count_flow(fabric_, end.flow, outcome, end.role, adapter.counters);
  if (outcome.active.count() > 0) {
    adapter.carried_flow = true;
    if (const auto gpu = end.own().gpu) {
      gpu_used_[*gpu] = true;
    } else {
      adapter.carried_host_flow = true;
    }
  }
  const Seconds start = clock_.since_first_flow();
  const bool went_down = outcome.failure && fabric_.down_during(adapter.id, start, start + outcome.took);
  if (went_down) {
    outcome.failure = {.stage = outcome.failure->stage,
                       .cause = FailureCause::port_down,
                       .seen_at = end.role,
                       .detail = "the port went down"};
  }
  if (end.role == FlowRole::receiver) {
    return {.failure = went_down ? outcome.failure : std::nullopt};
  }
  traffic_.count(end.flow, outcome);
  const double disturbed_share = std::exchange(adapter.has_sent, true) ? 1 : fabric_.port(adapter.id).first_flow_share;
  const FlowMeasurement measured = measurement_of(fabric_.scenario(), end.flow, outcome, disturbed_share);
  return {measured, std::move(outcome.failure), measured.throughput ? buffer_bytes : 0};
}

std::vector<MeasuredEnd> SimulatedNode::measure(const MeasureRequest& request) {
  std::vector<MeasuredEnd> measured(ends_.size());
  for (std::size_t index = 0; index < ends_.size(); ++index) {
    if (request.go.at(index) && ends_[index].connected) {
      measured[index] = run(ends_[index]);
    }
  }
  return measured;
}

std::vector<FinishedEnd> SimulatedNode::finish(const FinishRequest& request) {
  std::vector<FinishedEnd> finished(ends_.size());
  for (std::size_t index = 0; index < ends_.size(); ++index) {
    const End& end = ends_[index];
    if (!end.connected) {
      continue;
    }
    Adapter& adapter = adapters_[end.port];
    adapter.counters.advance_to(clock_.since_first_flow());
    if (fabric_.port(adapter.id).has_counters) {
      finished[index].counter_changes = adapter.counters.changes_since(end.opening);
    }
    if (end.kind != FlowKind::write && !fabric_.scenario().virtual_machines) {
      finished[index].detail = EndDetail{.counts = end.port_counts};
    }
    if (request.bytes_to_verify.at(index) > 0 &&
        (fabric_.port(end.flow.sender.port).tx.corrupts || fabric_.port(end.flow.receiver.port).rx.corrupts)) {
      finished[index].failure = {.stage = FlowStage::payload,
                                 .cause = FailureCause::corrupt_data,
                                 .seen_at = FlowRole::receiver,
                                 .detail = "the payload differs from what was sent"};
    }
  }
  ends_.clear();
  took_ += finish_time;
  return finished;
}

std::vector<Trace> SimulatedNode::trace(const TraceRequest& request) {
  std::vector<PortId> ports;
  for (const Adapter& adapter : adapters_) {
    ports.push_back(adapter.id);
  }
  SimulatedRouters routers(fabric_, std::move(ports), icmp_buckets_, clock_.now, clock_.since_first_flow());
  std::vector<Trace> traces = tracer_.trace(request, routers);
  took_ = routers.now() - clock_.now;
  return traces;
}

}  // namespace fabric_probe::sim
