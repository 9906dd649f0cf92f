#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// What one node lacks, against one reference.
struct MissingParts {
  std::vector<std::string> ports;
  std::set<std::string> adapters;  // of those ports: the PCI address where it is known, else the device name
  std::vector<std::string> gpus;
  std::vector<std::string> stranded_gpus;  // still there, without their adapter
  std::string expected_by;

  bool empty() const { return ports.empty() && gpus.empty(); }
};

bool has_gpu_at(const NodeInventory& node, const PciAddress& address) {
  return std::ranges::find(node.gpus, address, &GpuInventory::pci) != node.gpus.end();
}

bool is_usable_port(const PortInventory& port) {
  return port.use != PortUse::unusable;
}

/// A port that was filtered out is not missing, but one that no job can use is. Only a software device is known by its
/// name.
bool has_port_at(const NodeInventory& node, const std::optional<PciAddress>& pci, const std::string& device,
                 int number) {
  return std::ranges::any_of(node.ports, [&](const PortInventory& port) {
    return is_usable_port(port) && port.number == number && (pci ? port.pci == pci : port.device == device);
  });
}

std::string missing_port_label(const std::string& device, int number, const std::optional<PciAddress>& pci) {
  return fmt::format("{}:{}{}", device, number, pci ? " at " + to_text(*pci) : "");
}

/// The ports of one card are its functions.
std::string adapter_name(const std::string& device, std::optional<PciAddress> pci) {
  if (!pci) {
    return device;
  }
  pci->function = 0;
  return to_text(*pci);
}

/// Whether a peer's PCI addresses say anything about this node's. Those of virtual machines often do not.
bool has_addresses_of(const NodeInventory& node, const NodeInventory& peer) {
  return std::ranges::all_of(node.ports, [&](const PortInventory& port) {
    return !is_usable_port(port) || has_port_at(peer, port.pci, port.device, port.number);
  });
}

class MissingDeviceAudit {
 public:
  explicit MissingDeviceAudit(const AuditView& view)
      : view_(view), record_(view.record), kinds_(view.kind_count), positions_(view.position_count()) {
    for (NodeIndex node = 0; node < view.nodes.size(); ++node) {
      kinds_[view.nodes[node].kind].nodes.push_back(node);
      nodes_with_ports_ += record_.nodes[node].ports.empty() ? 0 : 1;
    }
    for (Kind& kind : kinds_) {
      std::vector<NodeIndex>& nodes = kind.nodes;
      std::ranges::nth_element(nodes, nodes.begin() + std::ssize(nodes) / 2, {},
                               [&](NodeIndex node) { return record_.nodes[node].gpus.size(); });
      kind.typical = nodes[nodes.size() / 2];
    }
    for (LinkIndex link = 0; link < view.links.size(); ++link) {
      if (record_.port_of(link).state == PortState::active) {
        Position& position = positions_[view.position_of(link)];
        position.example = position.active++ == 0 ? link : position.example;
      }
    }
    if (view.baseline != nullptr) {
      for (const BaselineLink& link : view.baseline->links) {
        approved_by_host_[link.host].push_back(&link);
      }
    }
  }

  MissingParts missing_from(NodeIndex node) const {
    MissingParts parts = against_baseline(node);
    if (parts.empty()) {
      parts = against_like_nodes(node);
    }
    return parts.empty() ? against_count(node) : parts;
  }

 private:
  struct Kind {
    std::vector<NodeIndex> nodes;
    NodeIndex typical = 0;  // in its number of GPUs
  };
  struct Position {
    std::size_t active = 0;
    LinkIndex example = 0;
  };

  /// By the GUIDs of its ports where they are known, since hosts get renamed.
  std::span<const BaselineLink* const> approved_links_of(NodeIndex node) const {
    std::string_view host = record_.nodes[node].host;
    bool is_known = false;
    for (const LinkIndex link : view_.nodes[node].links) {
      if (const BaselineLink* approved = view_.links[link].approved; approved != nullptr && !is_known) {
        host = approved->host;
        is_known = true;
      }
    }
    // A machine with none of the approved adapters is another one under the same name.
    const auto found =
        is_known || record_.nodes[node].ports.empty() ? approved_by_host_.find(host) : approved_by_host_.end();
    return found == approved_by_host_.end() ? std::span<const BaselineLink* const>{} : found->second;
  }

  MissingParts against_baseline(NodeIndex node) const {
    const NodeInventory& inventory = record_.nodes[node];
    const auto approved_links = approved_links_of(node);
    std::size_t approved_gpus = 0;
    for (const BaselineLink* approved : approved_links) {
      approved_gpus += approved->gpus.size();
    }
    // Addresses shift when a card is added or lost, so they only say which one is missing; the counts say whether.
    const bool lacks_port = view_.nodes[node].links.size() < approved_links.size();
    const bool lacks_gpu = inventory.gpus.size() < approved_gpus;
    MissingParts parts;
    if (!lacks_port && !lacks_gpu) {
      return parts;
    }
    for (const BaselineLink* approved : approved_links) {
      const auto same_guid = [&](const PortInventory& port) {
        return is_usable_port(port) && port.guid != 0 && port.guid == approved->guid;
      };
      const bool is_gone = lacks_port && std::ranges::none_of(inventory.ports, same_guid) &&
                           !has_port_at(inventory, approved->pci, approved->device, approved->port);
      if (is_gone) {
        parts.ports.push_back(missing_port_label(approved->device, approved->port, approved->pci));
        parts.adapters.insert(adapter_name(approved->device, approved->pci));
      }
      for (const BaselineGpu& gpu : approved->gpus) {
        const bool is_there = has_gpu_at(inventory, gpu.pci);
        if (is_there ? is_gone : lacks_gpu) {
          (is_there ? parts.stranded_gpus : parts.gpus).push_back(to_text(gpu.pci));
        }
      }
    }
    parts.expected_by = fmt::format("the baseline has {} and {} on this node",
                                    count_of(approved_links.size(), "rail port"), count_of(approved_gpus, "GPU"));
    return parts;
  }

  void add_missing_port(NodeIndex node, LinkIndex example, MissingParts& parts) const {
    const NodeInventory& inventory = record_.nodes[node];
    const NodeInventory& peer = record_.node_of(example);
    const PortInventory& port = record_.port_of(example);
    const bool was_left_out = std::ranges::any_of(inventory.ports, [&](const PortInventory& own) {
      return own.use != PortUse::rail && own.pci == port.pci && own.number == port.number;
    });
    if (std::ranges::count_if(inventory.ports, is_usable_port) >= std::ranges::count_if(peer.ports, is_usable_port) &&
        (was_left_out || !port.pci || inventory.virtual_machine)) {
      return;
    }
    parts.ports.push_back(fmt::format("rail {} ({} on {})", record_.links[example].position_rail,
                                      missing_port_label(port.device, port.number, port.pci), peer.host));
    parts.adapters.insert(adapter_name(port.device, has_addresses_of(inventory, peer) ? port.pci : std::nullopt));
    for (const GpuInventory& gpu : peer.gpus) {
      if (gpu.port == record_.links[example].port && has_gpu_at(inventory, gpu.pci)) {
        parts.stranded_gpus.push_back(to_text(gpu.pci));
      }
    }
  }

  MissingParts against_like_nodes(NodeIndex node) const {
    const AuditedNode& audited = view_.nodes[node];
    const NodeInventory& inventory = record_.nodes[node];
    const Kind& kind = kinds_[audited.kind];
    std::size_t usual_ports = 0;
    const auto is_usual = [&](int rail) {
      return 2 * positions_[view_.position_of(audited.kind, rail)].active >= kind.nodes.size();
    };
    const auto rails = static_cast<int>(view_.rail_count);
    for (int rail = 0; rail < rails; ++rail) {
      usual_ports += is_usual(rail) ? 1 : 0;
    }
    // A port that works on a rail of its own was only matched differently; one that is unused stands in for none.
    const auto in_use = std::ranges::count_if(audited.links, [&](LinkIndex link) {
      return view_.links[link].up || is_usual(record_.links[link].position_rail);
    });
    MissingParts parts;
    for (int rail = 0; static_cast<std::size_t>(in_use) < usual_ports && rail < rails; ++rail) {
      const auto on_rail = [&](LinkIndex link) { return record_.links[link].position_rail == rail; };
      if (is_usual(rail) && std::ranges::none_of(audited.links, on_rail)) {
        add_missing_port(node, positions_[view_.position_of(audited.kind, rail)].example, parts);
      }
    }
    const NodeInventory& typical = record_.nodes[kind.typical];
    if (inventory.gpus.size() < typical.gpus.size()) {
      for (const GpuInventory& gpu : typical.gpus) {
        if (!has_gpu_at(inventory, gpu.pci)) {
          parts.gpus.push_back(to_text(gpu.pci));
        }
      }
      if (const std::size_t lost = typical.gpus.size() - inventory.gpus.size(); parts.gpus.size() != lost) {
        parts.gpus = {fmt::format("({} of {}; addresses differ between nodes)", lost, typical.gpus.size())};
      }
    }
    if (!parts.empty()) {
      parts.expected_by = fmt::format("peer nodes have {} and {}", count_of(usual_ports, "rail port"),
                                      count_of(typical.gpus.size(), "GPU"));
    }
    return parts;
  }

  MissingParts against_count(NodeIndex node) const {
    const std::vector<PortInventory>& ports = record_.nodes[node].ports;
    if (ports.empty() && nodes_with_ports_ > 0) {
      return {
          .ports = {"any rail"},
          .expected_by = fmt::format("{} of the {} nodes have RDMA ports", nodes_with_ports_, record_.nodes.size())};
    }
    const auto present =
        std::ssize(view_.nodes[node].links) + std::ranges::count(ports, PortUse::not_selected, &PortInventory::use);
    const int expected = record_.header.thresholds.expected_ports.value_or(0);
    if (present < expected) {
      return {.ports = {fmt::format("{} of its {} rails", expected - present, expected)},
              .expected_by = fmt::format("expect-ports is {}", expected)};
    }
    return {};
  }

  const AuditView& view_;
  const RunRecord& record_;
  std::vector<Kind> kinds_;
  std::vector<Position> positions_;
  std::size_t nodes_with_ports_ = 0;
  std::unordered_map<std::string_view, std::vector<const BaselineLink*>> approved_by_host_;
};

Finding missing_device_finding(const AuditView& view, NodeIndex node, const MissingParts& parts) {
  Finding finding{
      .code = FindingCode::missing_device, .cause_class = CauseClass::hardware, .severity = Severity::fault};
  if (!parts.ports.empty()) {
    finding.summary = "no RDMA port is there for " + list_some(parts.ports);
    if (!parts.stranded_gpus.empty()) {
      finding.summary +=
          fmt::format(", which leaves GPU {} without its nearest adapter", list_some(parts.stranded_gpus));
    }
  }
  if (!parts.gpus.empty()) {
    finding.summary += fmt::format("{}GPU {} is missing", parts.ports.empty() ? "" : "; ", list_some(parts.gpus));
  }
  if (parts.adapters.size() == 1) {
    finding.part = *parts.adapters.begin();
  } else if (parts.ports.empty() && parts.gpus.size() == 1 && parse_pci_address(parts.gpus.front())) {
    finding.part = parts.gpus.front();
  }
  const NodeInventory& inventory = view.record.nodes[node];
  finding.evidence = {
      fmt::format("{} has {} and {}", inventory.host, count_of(view.nodes[node].links.size(), "rail port"),
                  count_of(inventory.gpus.size(), "GPU")),
      parts.expected_by};
  for (const PortInventory& port : inventory.ports) {
    if (!parts.ports.empty() && !is_usable_port(port) && port.state == PortState::active &&
        finding.evidence.size() < 6) {
      finding.evidence.push_back(fmt::format("{} is excluded: {}", port_label(port), port.use_reason));
    }
  }
  finding.next_step =
      "Look for the device in lspci. If it is listed, see in dmesg why its driver did not take it, or whether the "
      "container was given it. If not, power-cycle the node, then reseat or replace the card.";
  return finding;
}

}  // namespace

std::vector<bool> audit_missing_devices(const AuditView& view, Audit& audit) {
  const MissingDeviceAudit devices(view);
  std::vector<bool> lacks_device(view.nodes.size());
  std::vector<NodeIndex> nodes;
  std::vector<Finding> findings;
  for (NodeIndex node = 0; node < view.nodes.size(); ++node) {
    const MissingParts parts = view.nodes[node].discovered ? devices.missing_from(node) : MissingParts{};
    if (!parts.empty()) {
      lacks_device[node] = true;
      nodes.push_back(node);
      findings.push_back(missing_device_finding(view, node, parts));
    }
  }
  const auto as_the_first = [&](const Finding& finding) { return finding.summary == findings.front().summary; };
  if (nodes.size() > 1 && nodes.size() == view.discovered_count && std::ranges::all_of(findings, as_the_first)) {
    findings.front().cause_class = CauseClass::config;
    findings.front().next_step =
        "Cards do not fail on every node at once: check the driver and the devices that the job is given, and that "
        "the baseline and expect-ports describe these machines.";
    audit.blames.push_back(blame_nodes(view, nodes, findings.front()));
    return lacks_device;
  }
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    audit.blames.push_back(blame_nodes(view, std::span(nodes).subspan(index, 1), std::move(findings[index])));
  }
  return lacks_device;
}

}  // namespace fabric_probe
