#include "topology/maps/plan_cells.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "support/text.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_labels_on_a_cable = 16;

/// Cut between two characters.
std::string label_text(const std::string& text) {
  std::size_t size = std::min(text.size(), longest_map_name);
  while (size > 0 && size < text.size() && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80U) {
    --size;
  }
  return text.substr(0, size);
}

/// "eth0", "enp3s0", "ibp11s0f0", "mlx5_0" or "HCA-1". Switches have "swp1", "Ethernet4" and "eth1/1".
bool is_linux_port_name(std::string_view name) {
  constexpr std::array<std::string_view, 14> prefixes{"eth", "eno", "ens",  "enp", "enP", "ib",   "ibp",
                                                      "ibs", "ibP", "rdma", "mlx", "rxe", "HCA-", "bnxt_re"};
  const std::size_t digit = name.find_first_of("0123456789");
  return digit != std::string_view::npos && name.find('/') == std::string_view::npos &&
         std::ranges::count(prefixes, name.substr(0, digit)) > 0;
}

/// The adapter's end, if this one looks like it. UFM writes "n01" and "n01 ibp11s0f0", or "n01 mlx5_0" and "Port 1".
std::optional<Cable> adapter_end_at(const EdgeEnd& end) {
  if (end.port.starts_with(end.device + " ")) {
    return Cable{.host = end.device, .device = std::string(trim(std::string_view(end.port).substr(end.device.size())))};
  }
  if (const auto words = split(end.device, ' '); words.size() == 2 && is_linux_port_name(words[1])) {
    return Cable{.host = std::string(words[0]), .device = std::string(words[1]), .port = plan_port_number(end.port)};
  }
  return is_linux_port_name(end.port) ? std::optional(Cable{.host = end.device, .device = end.port}) : std::nullopt;
}

/// An adapter that no host has named, or the one inside a switch.
bool is_nameless_adapter(std::string_view name) {
  return name.find("Aggregation Node") != std::string_view::npos || name.find("ConnectX") != std::string_view::npos;
}

}  // namespace

std::string title_letters(std::string_view title) {
  std::string letters = to_lower(title);
  std::erase_if(letters, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return letters;
}

std::optional<int> plan_port_number(std::string_view text) {
  text.remove_prefix(to_lower(text.substr(0, 5)) == "port " ? 5 : to_lower(text.substr(0, 1)) == "p" ? 1 : 0);
  const std::size_t mark = text.find_first_of(".,");
  const bool is_whole =
      mark == std::string_view::npos || text.find_first_not_of('0', mark + 1) == std::string_view::npos;
  const auto number = is_whole ? parse_unsigned(text.substr(0, mark)) : std::nullopt;
  return number && *number <= 65535 ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

SwitchPort plan_place(std::string_view switch_name, std::string_view port) {
  const auto number = plan_port_number(port);
  return {std::string(switch_name), number, std::string(number ? "" : port)};
}

std::vector<PlanLabel> plan_labels(std::span<const std::string> titles, std::span<const std::string> cells,
                                   const std::set<std::size_t>& known_columns) {
  std::vector<PlanLabel> labels;
  for (std::size_t column = 0; column < std::min(titles.size(), cells.size()); ++column) {
    if (!known_columns.contains(column) && !titles[column].empty() && !cells[column].empty() &&
        labels.size() < most_labels_on_a_cable) {
      labels.push_back({label_text(titles[column]), label_text(cells[column])});
    }
  }
  return labels;
}

bool is_plan_remark(std::span<const std::string> cells) {
  return cells.empty() || cells.front().starts_with('#') ||
         std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); }) < 2;
}

bool describes_an_adapter(std::string_view description) {
  return adapter_end_at({std::string(description)}) || is_nameless_adapter(description);
}

void PlannedSwitchLinks::add(SwitchLink link) {
  if (ids_.insert(switch_link_id(link.one_end, link.other_end)).second) {
    links_.push_back(std::move(link));
  }
}

FabricMap map_of_edges(std::vector<PlannedEdge> edges, const std::set<std::string>& hosts) {
  std::erase_if(edges, [](const PlannedEdge& edge) {
    return edge.one.device == edge.other.device || is_nameless_adapter(edge.one.device) ||
           is_nameless_adapter(edge.other.device);
  });
  std::set<std::string> switches;
  for (const PlannedEdge& edge : edges) {
    for (const EdgeEnd* end : {&edge.one, &edge.other}) {
      if (!hosts.contains(end->device) && !adapter_end_at(*end)) {
        switches.insert(end->device);
      }
    }
  }
  FabricMap map;
  PlannedSwitchLinks links;
  std::set<std::string> cabled;
  for (PlannedEdge& edge : edges) {
    if (switches.contains(edge.one.device) && !switches.contains(edge.other.device)) {
      std::swap(edge.one, edge.other);
    }
    const SwitchPort far_end = plan_place(edge.other.device, edge.other.port);
    if (!switches.contains(edge.other.device)) {
      continue;  // two hosts, back to back
    }
    if (!switches.contains(edge.one.device)) {
      Cable cable = adapter_end_at(edge.one).value_or(Cable{.host = edge.one.device, .device = edge.one.port});
      cable.far_end = far_end;
      cable.labels = std::move(edge.labels);
      if (cabled.insert(edge.one.device + "\n" + edge.one.port + "\n" + to_text(far_end)).second) {
        map.cables.push_back(std::move(cable));
      }
    } else if (!adapter_end_at(edge.one) && !adapter_end_at(edge.other)) {  // a switch's own eth0 is for its management
      links.add({.one_end = {plan_place(edge.one.device, edge.one.port)},
                 .other_end = {far_end},
                 .labels = std::move(edge.labels)});
    }
  }
  map.switch_links = links.take();
  return map;
}

}  // namespace fabric_probe
