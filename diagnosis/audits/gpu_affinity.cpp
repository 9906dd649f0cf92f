#include <fmt/format.h>

#include <array>
#include <numeric>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"

namespace fabric_probe {
namespace {

/// How many peer nodes have the GPU in one place at each distance.
using DistanceTally = std::array<std::size_t, spellings(Distance{}).size()>;

/// The shortest that at least half of them keep within.
Distance usual_distance(const DistanceTally& tally) {
  const std::size_t total = std::accumulate(tally.begin(), tally.end(), std::size_t{0});
  std::size_t distance = 0;
  for (std::size_t within = tally.front(); 2 * within < total; within += tally.at(distance)) {
    ++distance;
  }
  return static_cast<Distance>(distance);
}

/// Only two steps cost bandwidth: leaving the PCIe switches, and leaving the socket.
int distance_cost(Distance distance) {
  return (distance > Distance::pxb ? 1 : 0) + (distance == Distance::sys ? 1 : 0);
}

struct FarGpu {
  const GpuInventory* gpu;
  Distance usual;
};

void report_far_gpus(const AuditView& view, const std::map<LinkIndex, FarGpu>& far, Audit& audit) {
  std::vector<LinkIndex> links;
  links.reserve(far.size());
  for (const auto& [link, gpu] : far) {
    links.push_back(link);
  }
  constexpr std::string_view next_step =
      "Compare fabric-probe topology with a peer node: look for a card in another slot, or a missing NCCL_TOPO_FILE.";
  const auto describe = [&](LinkIndex link) {
    const auto [gpu, usual] = far.at(link);
    return LinkSymptom{
        fmt::format("is farther from GPU {} than on peer nodes", to_text(gpu->pci)),
        {fmt::format("the distance is {} here, and {} on peer nodes", name_of(gpu->distance), name_of(usual))},
        to_text(gpu->pci)};
  };
  report_symptom(view, links, view.up_links,
                 {FindingCode::gpu_affinity, CauseClass::config, Severity::suspect, SymptomSite::gpu,
                  "are farther from their GPUs than on peer nodes", next_step, next_step, describe},
                 audit);
}

}  // namespace

void audit_gpu_affinity(const AuditView& view, const std::vector<bool>& lacks_device, Audit& audit) {
  const RunRecord& record = view.record;
  std::map<std::pair<std::size_t, std::size_t>, std::vector<DistanceTally>> tallies;
  const auto tallies_of = [&](NodeIndex node) -> std::vector<DistanceTally>& {
    const std::size_t gpus = record.nodes[node].gpus.size();
    return tallies.try_emplace({view.nodes[node].kind, gpus}, gpus).first->second;
  };
  const auto for_each_served_gpu = [&](const auto& visit) {
    for (NodeIndex node = 0; node < view.nodes.size(); ++node) {
      const std::vector<GpuInventory>& gpus = record.nodes[node].gpus;
      std::vector<DistanceTally>& peers = tallies_of(node);
      for (std::size_t place = 0; place < gpus.size() && !lacks_device[node]; ++place) {
        if (gpus[place].port) {
          visit(node, gpus[place], peers[place]);
        }
      }
    }
  };
  for_each_served_gpu([](NodeIndex, const GpuInventory& gpu, DistanceTally& peers) {
    ++peers.at(static_cast<std::size_t>(gpu.distance));
  });

  std::map<LinkIndex, FarGpu> far;
  std::vector<NodeIndex> crossing_nodes;
  const GpuInventory* crossing_example = nullptr;
  for_each_served_gpu([&](NodeIndex node, const GpuInventory& gpu, const DistanceTally& peers) {
    if (distance_cost(gpu.distance) == 0) {
      return;
    }
    const Distance usual = usual_distance(peers);
    const auto link = view.link_of(node, gpu);
    if (distance_cost(gpu.distance) > distance_cost(usual) && link && view.links[*link].up) {
      far.emplace(*link, FarGpu{&gpu, usual});
    } else if (gpu.distance == Distance::sys) {
      note_node(crossing_nodes, node);
      crossing_example = crossing_example != nullptr ? crossing_example : &gpu;
    }
  });
  report_far_gpus(view, far, audit);
  if (crossing_example != nullptr) {
    const NodeInventory& node = record.nodes[crossing_nodes.front()];
    audit.blames.push_back(blame_nodes(
        view, crossing_nodes,
        {.code = FindingCode::gpu_affinity,
         .cause_class = CauseClass::config,
         .summary = "some GPUs have no adapter on their own socket, so their traffic crosses sockets",
         .evidence = {fmt::format("on {}, GPU {} is at distance SYS from {}", node.host, to_text(crossing_example->pci),
                                  port_label(node.ports.at(*crossing_example->port)))},
         .next_step = "Nothing, if the machine was built so: expect lower rates from those GPUs. On a virtual machine, "
                      "set NCCL_TOPO_FILE to the provider's topology."}));
  }
}

}  // namespace fabric_probe
