#include "probes/hardware_node.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <stdexcept>

#include "probes/dossier.hpp"
#include "probes/far_end/far_ends.hpp"
#include "probes/phy/collect.hpp"
#include "probes/routes/socket_wire.hpp"
#include "probes/routes/tracer.hpp"
#include "probes/verbs/hardware.hpp"
#include "probes/verbs/live_end.hpp"
#include "probes/verbs/node_resources.hpp"
#include "record/ceiling.hpp"

namespace fabric_probe {
namespace {

class HardwareNode final : public Node {
 public:
  explicit HardwareNode(Hardware hardware) : hardware_(std::move(hardware)) {}

  NodeInventory discover(const DiscoverRequest& request) override {
    ends_.clear();
    links_under_load_.clear();
    NodeInventory node = resources_.emplace(hardware_, request.settings).inventory();
    far_ends_ = reads_this_machine() ? FarEnds(node, {}) : FarEnds();
    return node;
  }

  NodeSnapshot snapshot(const SnapshotRequest& request) override {
    const NodeInventory& node = resources().inventory();
    std::vector<std::future<PortSnapshot>> readings;  // together, since each counter can be a firmware command
    std::map<PciAddress, const PcieHop*> hops;
    const auto add_path = [&](const std::vector<PcieHop>& path) {
      for (const PcieHop& hop : path) {
        hops.emplace(hop.lower, &hop);
      }
    };
    for (PortIndex port = 0; port < node.ports.size(); ++port) {
      if (node.ports[port].use == PortUse::rail) {
        readings.push_back(
            resources_->start_near(std::nullopt, [this, port, request] { return snapshot_of(port, request); }));
        add_path(node.ports[port].pcie_path);
      }
    }
    for (const GpuInventory& gpu : node.gpus) {
      add_path(gpu.pcie_path);
    }

    NodeSnapshot result;
    for (const auto& [lower, hop] : hops) {
      const auto loaded = links_under_load_.find(lower);
      result.hops.push_back(
          {.lower = lower,
           .under_load = loaded != links_under_load_.end() ? std::optional(loaded->second) : std::nullopt,
           .aer = read_aer_counts(sysfs_root(), *hop)});
    }
    result.ports = results_of(std::move(readings));
    return result;
  }

  std::vector<PreparedEnd> prepare(const PrepareRequest& request) override {
    ends_.clear();
    for (const FlowEnd& end : request.ends) {
      ends_.emplace_back(resources(), end);
    }
    return results_of(start_ends(request.ends, [](LiveEnd& end, const FlowEnd& /*plan*/) { return end.prepare(); }));
  }

  std::vector<ConnectedEnd> connect(const ConnectRequest& request) override {
    return results_of(start_ends(request.peers, [](LiveEnd& end, const std::optional<EndAddress>& peer) {
      return peer ? end.connect(*peer) : ConnectedEnd{};
    }));
  }

  std::vector<MeasuredEnd> measure(const MeasureRequest& request) override {
    std::vector<PortIndex> busy_ports;
    for (const LiveEnd& end : ends_) {
      busy_ports.push_back(end.plan().port);
    }
    auto flows = start_ends(request.go, [&, started = FlowClock::now()](LiveEnd& end, bool go) {
      return go ? end.measure(started, busy_ports, interrupted_) : MeasuredEnd{};
    });
    for (std::size_t index = 0; index < flows.size(); ++index) {
      const Seconds interval = std::clamp(ends_[index].plan().duration * 0.6, Seconds{0.001}, Seconds{1});
      while (flows[index].wait_for(interval) == std::future_status::timeout) {
        sample_loaded_links();
      }
    }
    return results_of(std::move(flows));
  }

  std::vector<FinishedEnd> finish(const FinishRequest& request) override {
    auto results = results_of(
        start_ends(request.bytes_to_verify, [](LiveEnd& end, std::uint64_t bytes) { return end.finish(bytes); }));
    ends_.clear();
    return results;
  }

  std::vector<Trace> trace(const TraceRequest& request) override {
    SocketWire wire([this](PortIndex port) { return trace_source(port); });
    return tracer_.trace(request, wire);
  }

  void interrupt() override { interrupted_ = true; }

 private:
  NodeResources& resources() {
    if (!resources_) {
      throw std::logic_error("the node was asked to work before it was discovered");
    }
    return *resources_;
  }

  const std::string& sysfs_root() const { return resources_->settings().discovery.sysfs_root; }

  /// Another tree describes ports that are not this machine's.
  bool reads_this_machine() const { return sysfs_root() == DiscoverySettings().sysfs_root; }

  TraceSource trace_source(PortIndex port) {
    const PortInventory& known = resources().inventory().ports.at(port);
    const auto at_start = std::ranges::find(known.gids, known.gid_index, &GidEntry::index);
    if (known.link_layer != LinkLayer::ethernet || at_start == known.gids.end() || at_start->type != GidType::roce_v2) {
      throw std::runtime_error("the port does not use RoCE v2");
    }
    const auto index = resources_->current_gid_index(port);
    const auto address = index ? resources_->adapter(port).gid(*index) : std::nullopt;
    if (!address) {
      throw std::runtime_error("the port has no address");
    }
    return {*address, job_traffic_class(resources_->inventory()).value_or(0)};
  }

  /// One step for every end at once, each on its own thread beside its adapter, with its entry of the request.
  template <typename Entry, typename Step, typename Result = std::invoke_result_t<Step, LiveEnd&, Entry>>
  std::vector<std::future<Result>> start_ends(const std::vector<Entry>& entries, Step step) {
    if (entries.size() != ends_.size()) {
      throw std::logic_error("the request does not match the prepared round");
    }
    std::vector<std::future<Result>> started;
    for (LiveEnd& end : ends_) {
      const std::size_t index = started.size();
      started.push_back(
          resources_->start_near(resources_->inventory().ports.at(end.plan().port).numa_node,
                                 [&end, step, entry = Entry(entries[index])] { return step(end, entry); }));
    }
    return started;
  }

  template <typename Result>
  static std::vector<Result> results_of(std::vector<std::future<Result>> started) {
    std::vector<Result> results;
    results.reserve(started.size());
    for (auto& one : started) {
      results.push_back(one.get());
    }
    return results;
  }

  PortSnapshot snapshot_of(PortIndex port, const SnapshotRequest& request) const {
    const PortInventory now = resources_->reread(port);
    const PortCounters& counters = *resources_->counters(port);
    PortSnapshot result{.port = port, .state = now.state, .rate = now.rate, .counters = counters.read_all()};
    result.far_end = far_ends_.read(port, now);
    result.flow_control = resources_->flow_control(port);
    if (result.counters.empty()) {
      result.no_counters_reason = counters.unreadable_reason();
    }
    const bool in_question = std::ranges::count(request.ports_in_question, port) > 0;
    const auto path = hardware_.environment.find("PATH");
    result.physical = collect_physical(now, {.program_folders = path != hardware_.environment.end() ? path->second : "",
                                             .closing = request.closing,
                                             .in_question = in_question,
                                             .sysfs_root = sysfs_root(),
                                             .skip_mlxlink = resources_->settings().skip_mlxlink});
    if (request.closing && in_question) {
      const auto kmsg = reads_this_machine() ? std::optional<std::filesystem::path>("/dev/kmsg") : std::nullopt;
      result.dossier = std::make_shared<const PortDossier>(collect_dossier(now, sysfs_root(), kmsg));
    }
    return result;
  }

  /// An idle GPU lowers its link's speed and width, so only a reading under load can show a downgrade.
  void sample_loaded_links() {
    const NodeInventory& node = resources_->inventory();
    for (const LiveEnd& end : ends_) {
      if (end.under_load()) {
        sample_path(node.ports[end.plan().port].pcie_path);
        if (const auto gpu = end.plan().gpu) {
          sample_path(node.gpus[*gpu].pcie_path);
        }
      }
    }
  }

  void sample_path(const std::vector<PcieHop>& path) {
    for (const PcieHop& hop : path) {
      const auto best = links_under_load_.find(hop.lower);
      const bool seen = best != links_under_load_.end();
      if (seen && best->second == capable_link(hop)) {
        continue;
      }
      const auto link = read_pcie_link(sysfs_root(), hop);
      if (link && (!seen || pcie_line_rate(*link) > pcie_line_rate(best->second))) {
        links_under_load_[hop.lower] = *link;
      }
    }
  }

  Hardware hardware_;
  std::atomic<bool> interrupted_ = false;
  std::optional<NodeResources> resources_;
  FarEnds far_ends_;
  Tracer tracer_;
  std::deque<LiveEnd> ends_;
  std::map<PciAddress, PcieLink> links_under_load_;
};

}  // namespace

std::unique_ptr<Node> make_hardware_node(Hardware hardware) {
  return std::make_unique<HardwareNode>(std::move(hardware));
}

std::unique_ptr<Node> make_hardware_node() {
  return make_hardware_node(
      {.verbs = system_verbs(), .environment = process_environment(), .ask_interface = ask_kernel_about_interface});
}

bool built_with_gpu_support() {
#ifdef FABRIC_PROBE_HAVE_CUDA
  return true;
#else
  return false;
#endif
}

}  // namespace fabric_probe
