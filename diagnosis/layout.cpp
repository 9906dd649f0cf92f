#include "diagnosis/layout.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <span>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "record/addressing.hpp"
#include "record/ceiling.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

ProbeEligibility eligibility_of(const PortInventory& port, const Thresholds& limits) {
  if (port.state != PortState::active) {
    return ProbeEligibility::inactive;
  }
  if (!port.supports_rc) {
    return ProbeEligibility::no_rc;
  }
  // A software device states no true rate, and carries no management chatter: any steady traffic is another job's.
  constexpr Gbps software_busy_rate{0.001};
  const auto ceiling = wire_ceiling(port);
  const Gbps busy_rate = ceiling ? *ceiling * limits.busy_share : software_busy_rate;
  return port.background_traffic && *port.background_traffic > busy_rate ? ProbeEligibility::busy
                                                                         : ProbeEligibility::probed;
}

std::vector<LinkIndex> links_by_host_name(const RunRecord& record) {
  std::vector<NodeIndex> nodes(record.nodes.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  std::ranges::sort(nodes, natural_less, [&](NodeIndex node) -> std::string_view { return record.nodes[node].host; });
  std::vector<std::uint32_t> rank(nodes.size());
  for (std::uint32_t place = 0; place < nodes.size(); ++place) {
    rank[nodes[place]] = place;
  }
  std::vector<LinkIndex> links(record.links.size());
  std::iota(links.begin(), links.end(), 0);
  std::ranges::stable_sort(links, {}, [&](LinkIndex link) { return rank[record.links[link].node]; });
  return links;
}

/// Near partners share the faults of the link's leaf. Two links of another leaf can clear each other, and so show them.
bool keep_pair_on_another_leaf(const Layout& layout, const std::vector<LinkIndex>& rail, LinkIndex link,
                               std::vector<bool>& keep) {
  for (std::size_t at = 1; at < rail.size(); ++at) {
    if (layout.on_different_leaves(link, rail[at]) && layout.same_leaf(rail[at - 1], rail[at])) {
      keep[at - 1] = keep[at] = true;
      return true;
    }
  }
  return false;
}

/// Cuts a rail down to the links named by --link and the nearest others, which serve as their partners.
void keep_asked_links(Layout& layout, std::vector<LinkIndex>& rail) {
  std::vector<bool> keep(rail.size());
  bool has_control = false;
  for (std::size_t at = 0; at < rail.size(); ++at) {
    if (!layout.asked_for[rail[at]]) {
      continue;
    }
    keep[at] = true;
    std::vector<std::size_t> others;
    for (std::size_t other = 0; other < rail.size(); ++other) {
      if (!layout.asked_for[rail[other]]) {
        others.push_back(other);
      }
    }
    const auto last = others.begin() + static_cast<std::ptrdiff_t>(std::min(survey_partners, others.size()));
    std::ranges::partial_sort(others, last, {}, [&](std::size_t other) {
      return std::tuple(!layout.same_leaf(rail[at], rail[other]), std::max(at, other) - std::min(at, other), other);
    });
    std::for_each(others.begin(), last, [&](std::size_t other) { keep[other] = true; });
    if (!has_control) {
      has_control = keep_pair_on_another_leaf(layout, rail, rail[at], keep);
    }
  }
  for (std::size_t at = 0; at < rail.size(); ++at) {
    if (!keep[at]) {
      layout.eligibility[rail[at]] = ProbeEligibility::not_asked;
    }
  }
  std::erase_if(rail, [&](LinkIndex link) { return layout.eligibility[link] == ProbeEligibility::not_asked; });
}

/// It takes two such links on a rail, since a flow fills a cable only with GPU memory at both ends.
void choose_cable_gpus(const RunRecord& record, const std::vector<LinkIndex>& rail, Layout& layout) {
  std::vector<FlowEndpoint> ends;
  for (const LinkIndex link : rail) {
    const NodeInventory& node = record.node_of(link);
    const std::vector<GpuIndex> gpus = usable_gpus(record, link);
    const auto gpu = std::ranges::find_if(gpus, [&](GpuIndex own) {
      return gpu_ceiling_above_host(node, record.port_of(link), node.gpus[own]).has_value();
    });
    if (gpu != gpus.end()) {
      ends.push_back({link, *gpu});
    }
  }
  for (const FlowEndpoint& end : ends.size() > 1 ? std::span(ends) : std::span<FlowEndpoint>()) {
    layout.cable_gpu[end.link] = end.gpu;
  }
}

}  // namespace

bool names_a_switch_link(const RunRecord& record, std::string_view id) {
  const std::size_t middle = id.find("--");
  return std::ranges::count(record.switch_links, id, &SwitchLink::id) > 0 ||
         (middle != std::string_view::npos && parse_ip_address(id.substr(0, middle)) &&
          parse_ip_address(id.substr(middle + 2)));
}

Seconds survey_duration(const RunRecord& record) {
  std::optional<Seconds> longest;
  for (const FlowSample& flow : record.flows) {
    if (flow.plan.purpose == FlowPurpose::survey) {
      longest = std::max(longest.value_or(flow.plan.duration), flow.plan.duration);
    }
  }
  return longest.value_or(record.header.settings.flow_duration);
}

std::vector<GpuIndex> usable_gpus(const RunRecord& record, LinkIndex link) {
  std::vector<GpuIndex> usable;
  const std::vector<GpuInventory>& gpus = record.node_of(link).gpus;
  for (std::size_t gpu = 0; gpu < gpus.size() && record.header.settings.memory != MemoryChoice::host; ++gpu) {
    if (gpus[gpu].usable() && gpus[gpu].is_served_by(record.links[link].port)) {
      usable.push_back(static_cast<GpuIndex>(gpu));
    }
  }
  return usable;
}

Layout::Layout(const RunRecord& record)
    : eligibility(record.links.size()),
      asked_for(record.links.size()),
      leaf(record.links.size()),
      position(record.links.size()),
      cable_gpu(record.links.size()) {
  const auto& only_links = record.header.settings.only_links;
  std::ranges::copy_if(only_links, std::back_inserter(asked_switch_links),
                       [&](const std::string& id) { return names_a_switch_link(record, id); });
  // Any host may be needed to reach a cable between switches.
  const std::set<std::string> asked(only_links.begin(), only_links.end());
  const bool keeps_all = asked.empty() || !asked_switch_links.empty();
  std::unordered_map<std::string_view, std::uint32_t> leaves;
  std::vector<double> rate(record.links.size());
  for (const LinkIndex index : links_by_host_name(record)) {
    const Link& link = record.links[index];
    const PortInventory& port = record.port_of(index);
    eligibility[index] = eligibility_of(port, record.header.thresholds);
    asked_for[index] = !asked.empty() && asked.contains(record.link_id(index));
    rate[index] = port.software ? 0 : port.rate.value_or(Gbps{}).value;
    if (link.switch_port) {
      leaf[index] = leaves.try_emplace(link.switch_port->switch_name, leaves.size()).first->second;
    }
    rails.resize(std::max<std::size_t>(rails.size(), link.rail + 1));
    if (eligibility[index] == ProbeEligibility::probed) {
      rails[link.rail].push_back(index);
    } else if (!keeps_all && !asked_for[index]) {
      eligibility[index] = ProbeEligibility::not_asked;
    }
  }
  leaf_count = static_cast<std::uint32_t>(leaves.size());
  for (std::vector<LinkIndex>& rail : rails) {
    std::ranges::stable_sort(rail, {}, [&](LinkIndex link) { return std::pair(-rate[link], leaf[link]); });
    if (!keeps_all) {
      keep_asked_links(*this, rail);
    }
    for (std::uint32_t at = 0; at < rail.size(); ++at) {
      position[rail[at]] = at;
    }
    choose_cable_gpus(record, rail, *this);
  }
}

}  // namespace fabric_probe
