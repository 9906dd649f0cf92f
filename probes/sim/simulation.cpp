#include "probes/sim/simulation.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <stdexcept>
#include <utility>

#include "probes/sim/inventory.hpp"
#include "probes/sim/simulated_node.hpp"
#include "probes/sim/switch_counters.hpp"

namespace fabric_probe {
namespace sim {
namespace {

// What the first rank costs, as measured in docs/performance.md.
constexpr Seconds trip_time{0.005};
constexpr Micros coordinator_time_per_call{20};
constexpr Micros diagnosis_time_per_flow{4};

void start_round(Fabric& fabric, Clock& clock, Traffic& traffic) {
  clock.first_flow = clock.first_flow.value_or(clock.now);
  fabric.advance_to(clock.since_first_flow());
  traffic.begin_round(clock.since_first_flow());
}

}  // namespace

class SimulatedCluster final : public Cluster {
 public:
  explicit SimulatedCluster(Fabric& fabric) : fabric_(fabric), traffic_(fabric) {
    for (int node = 0; node < fabric.scenario().nodes; ++node) {
      hosts_.push_back(host_name(node));
      nodes_.emplace_back(fabric, clock_, traffic_, node);
    }
  }

  const std::vector<std::string>& hosts() const override { return hosts_; }
  Seconds now() const override { return clock_.now; }
  void note_diagnosis(std::size_t flows) override { clock_.now += diagnosis_time_per_flow * flows; }
  SwitchCollector* own_switches() override { return &switches_; }

  std::vector<std::optional<Reply>> exchange(std::vector<Call> calls, Seconds timeout) override {
    fabric_.advance_to(clock_.since_first_flow());
    load_fabric(calls);
    std::vector<std::optional<Reply>> replies(calls.size());
    Seconds longest{0};
    for (std::size_t index = 0; index < calls.size(); ++index) {
      SimulatedNode& node = nodes_.at(calls[index].node);
      Seconds took = timeout;
      if (!node.silent_after(Seconds{0})) {
        Reply reply = serve(node, calls[index].request);
        if (const Seconds work = node.take_time(); work <= timeout && !node.silent_after(work)) {
          replies[index] = std::move(reply);
          took = work;
        }
      }
      longest = std::max(longest, took);
    }
    clock_.now += std::min<Seconds>(timeout, longest + trip_time + coordinator_time_per_call * calls.size());
    return replies;
  }

 private:
  /// Flows that run at once must all be known before any of them is worked out.
  void load_fabric(const std::vector<Call>& calls) {
    bool started = false;
    for (const Call& call : calls) {
      if (const auto* request = std::get_if<MeasureRequest>(&call.request)) {
        if (!std::exchange(started, true)) {
          start_round(fabric_, clock_, traffic_);
        }
        if (const SimulatedNode& node = nodes_.at(call.node); !node.silent_after(Seconds{0})) {
          node.offer(*request, traffic_);
        }
      }
    }
  }

  Fabric& fabric_;
  Clock clock_;
  Traffic traffic_;
  SimulatedSwitches switches_{fabric_, traffic_, clock_};
  std::vector<std::string> hosts_;
  std::deque<SimulatedNode> nodes_;
};

/// A node in a process of its own, with a clock that only its own flows advance.
class LoneNode final : public Node {
 public:
  LoneNode(Fabric& fabric, int node) : fabric_(fabric), traffic_(fabric), node_(fabric, clock_, traffic_, node) {}

  NodeInventory discover(const DiscoverRequest& request) override { return alive().discover(request); }
  NodeSnapshot snapshot(const SnapshotRequest& request) override { return alive().snapshot(request); }
  std::vector<PreparedEnd> prepare(const PrepareRequest& request) override { return alive().prepare(request); }
  std::vector<ConnectedEnd> connect(const ConnectRequest& request) override { return alive().connect(request); }
  std::vector<FinishedEnd> finish(const FinishRequest& request) override { return alive().finish(request); }

  std::vector<MeasuredEnd> measure(const MeasureRequest& request) override {
    start_round(fabric_, clock_, traffic_);
    node_.offer(request, traffic_);
    node_.take_time();  // of the steps before, which its clock does not count
    auto measured = alive().measure(request);
    clock_.now += node_.take_time();
    return measured;
  }

  std::vector<Trace> trace(const TraceRequest& request) override {
    auto traces = alive().trace(request);
    clock_.now += node_.take_time();
    return traces;
  }

 private:
  SimulatedNode& alive() {
    if (node_.silent_after(Seconds{0})) {
      throw std::runtime_error("the simulated node stopped");
    }
    return node_;
  }

  Fabric& fabric_;
  Clock clock_;
  Traffic traffic_;
  SimulatedNode node_;
};

}  // namespace sim

struct Simulation::State {
  sim::Fabric fabric;
  FabricMap map;
  std::optional<sim::SimulatedCluster> cluster;
  std::map<NodeIndex, sim::LoneNode> lone_nodes;

  explicit State(sim::Scenario scenario) : fabric(std::move(scenario)), map(sim::map_of(fabric)) {}
};

std::string read_scenario_text(const std::filesystem::path& file) {
  return read_text(file, sim::scenario_limit_bytes);
}

Simulation::Simulation(std::string_view scenario_json, std::string_view file_name)
    : state_(std::make_unique<State>(sim::parse_scenario(scenario_json, file_name))) {}

Simulation::~Simulation() = default;

std::uint64_t Simulation::seed() const {
  return state_->fabric.scenario().seed;
}

const FabricMap& Simulation::fabric_map() const {
  return state_->map;
}

std::vector<PortHistory> Simulation::earlier_ports() const {
  const sim::Fabric& fabric = state_->fabric;
  std::vector<PortHistory> ports;
  if (std::ranges::none_of(fabric.scenario().faults, &sim::Fault::earlier)) {
    return ports;
  }
  // Every port is listed, so that the list gives nothing away.
  const UtcTime seen = std::chrono::floor<std::chrono::hours>(std::chrono::system_clock::now()) - std::chrono::hours{1};
  ports.reserve(fabric.port_count());
  for (sim::PortId id = 0; id < fabric.port_count(); ++id) {
    ports.push_back(
        {sim::guid_of(id), sim::boot_id_of(fabric.node_of(id)), sim::link_downs_at_earlier_run(fabric, id), seen});
  }
  return ports;
}

Cluster& Simulation::cluster() {
  return state_->cluster ? *state_->cluster : state_->cluster.emplace(state_->fabric);
}

Node& Simulation::node(NodeIndex index) {
  if (index >= static_cast<NodeIndex>(state_->fabric.scenario().nodes)) {
    throw std::out_of_range("the scenario has no node " + std::to_string(index));
  }
  return state_->lone_nodes.try_emplace(index, state_->fabric, static_cast<int>(index)).first->second;
}

}  // namespace fabric_probe
