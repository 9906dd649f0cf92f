#include "topology/rail_positions.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace fabric_probe {
namespace {

/// Where a port is. One that is on no PCI bus has only the interface that it runs on.
using SlotAddress = std::tuple<std::optional<PciAddress>, std::string_view, int>;

SlotAddress slot_address(const PortInventory& port) {
  return {port.pci, port.pci || !port.software ? std::string_view() : port.netdev, port.number};
}

struct LayoutSlot {
  SlotAddress address;
  std::optional<PciAddress> root_port;
  std::optional<std::size_t> gpu;  // the first that it serves, counted in bus order
  std::string_view model;
  int subnet = no_subnet;  // that most nodes have here
  int position = no_rail;

  bool same_address(const LayoutSlot& other) const {
    return address == other.address && (std::get<0>(address) || !std::get<1>(address).empty());
  }
};

/// The nodes whose rail ports have the same addresses.
struct Layout {
  std::vector<NodeIndex> nodes;
  std::vector<LayoutSlot> slots;
};

int commonest_subnet(const Layout& layout, std::span<const RailPorts> ports, std::size_t slot) {
  std::map<int, int> counts;
  for (const NodeIndex node : layout.nodes) {
    if (const int subnet = ports[node][slot].subnet; subnet != no_subnet) {
      ++counts[subnet];
    }
  }
  return counts.empty() ? no_subnet : std::ranges::max_element(counts, {}, &std::pair<const int, int>::second)->first;
}

void describe_slots(Layout& layout, std::span<const NodeInventory> nodes, std::span<const RailPorts> ports) {
  // Not simply the first, so that the order of the nodes changes nothing.
  const NodeIndex example =
      *std::ranges::min_element(layout.nodes, {}, [&](NodeIndex node) { return std::string_view(nodes[node].host); });
  const std::vector<GpuInventory>& gpus = nodes[example].gpus;
  for (const RailPort& rail_port : ports[example]) {
    const PortInventory& port = *rail_port.port;
    const auto gpu = std::ranges::find(gpus, rail_port.index, &GpuInventory::port);
    layout.slots.push_back(
        {.address = slot_address(port),
         .root_port = port.pcie_path.empty() ? std::nullopt : port.pcie_path.back().upper,
         .gpu = gpu == gpus.end() ? std::nullopt : std::optional(static_cast<std::size_t>(gpu - gpus.begin())),
         .model = port.model,
         .subnet = commonest_subnet(layout, ports, layout.slots.size())});
  }
}

/// Commonest first, then fullest.
std::vector<Layout> group_layouts(std::span<const NodeInventory> nodes, std::span<const RailPorts> ports) {
  std::map<std::vector<SlotAddress>, Layout> by_addresses;
  std::vector<SlotAddress> addresses;
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    addresses.clear();
    for (const RailPort& rail_port : ports[node]) {
      addresses.push_back(slot_address(*rail_port.port));
    }
    if (!addresses.empty()) {
      by_addresses[addresses].nodes.push_back(node);
    }
  }
  std::vector<Layout> layouts;
  for (auto& entry : by_addresses) {
    describe_slots(layouts.emplace_back(std::move(entry.second)), nodes, ports);
  }
  std::ranges::stable_sort(layouts, std::greater{},
                           [](const Layout& layout) { return std::pair(layout.nodes.size(), layout.slots.size()); });
  return layouts;
}

/// Between machines of one type an address settles it. Between others it may be a coincidence, and counts for less
/// than leaving a port unpaired.
int likeness(const LayoutSlot& a, const LayoutSlot& b, bool one_type) {
  constexpr int for_pairing = 5;
  const int for_address = one_type ? 100 : 2;
  return for_pairing + (a.same_address(b) ? for_address : 0) + (a.root_port && a.root_port == b.root_port ? 1 : 0) +
         (a.gpu && a.gpu == b.gpu ? 1 : 0);
}

std::size_t count_same_addresses(const Layout& a, const Layout& b) {
  return static_cast<std::size_t>(std::ranges::count_if(a.slots, [&](const LayoutSlot& slot) {
    return std::ranges::any_of(b.slots, [&](const LayoutSlot& other) { return slot.same_address(other); });
  }));
}

struct Alignment {
  int score = 0;
  bool one_type = false;         // most addresses are the same
  bool by_address_only = false;  // one layout is the other with ports missing
  std::vector<int> positions;    // for each slot
};

/// The best pairing that keeps both layouts in bus order. Gaps go to the end where nothing says otherwise.
Alignment align(const Layout& layout, const Layout& placed) {
  const std::size_t rows = layout.slots.size();
  const std::size_t columns = placed.slots.size();
  const std::size_t same_addresses = count_same_addresses(layout, placed);
  const bool one_type = same_addresses * 2 > std::min(rows, columns);
  std::vector<int> table((rows + 1) * (columns + 1));
  const auto best = [&](std::size_t row, std::size_t column) -> int& { return table[row * (columns + 1) + column]; };
  const auto if_paired = [&](std::size_t row, std::size_t column) {
    return likeness(layout.slots[row], placed.slots[column], one_type) + best(row + 1, column + 1);
  };
  for (std::size_t row = rows; row-- > 0;) {
    for (std::size_t column = columns; column-- > 0;) {
      best(row, column) = std::max({if_paired(row, column), best(row + 1, column), best(row, column + 1)});
    }
  }
  Alignment alignment{.score = best(0, 0),
                      .one_type = one_type,
                      .by_address_only = same_addresses == std::min(rows, columns),
                      .positions = std::vector(rows, no_rail)};
  for (std::size_t row = 0, column = 0; row < rows && column < columns;) {
    if (best(row, column) == if_paired(row, column)) {
      alignment.positions[row++] = placed.slots[column++].position;
    } else if (best(row, column) == best(row + 1, column)) {
      ++row;
    } else {
      ++column;
    }
  }
  return alignment;
}

class PositionTable {
 public:
  explicit PositionTable(int subnet_count) : subnet_positions_(static_cast<std::size_t>(subnet_count), no_rail) {}

  int size() const { return static_cast<int>(models_.size()); }

  void place(Layout& layout, std::span<const Layout> placed) {
    Alignment best{.positions = std::vector(layout.slots.size(), no_rail)};
    for (const Layout& other : placed) {
      if (Alignment alignment = align(layout, other); alignment.score > best.score) {
        best = std::move(alignment);
      }
    }
    // Another type of machine may be wired in another order, and only its subnets can tell.
    if (!best.by_address_only) {
      for (LayoutSlot& slot : layout.slots) {
        take(layout, slot, subnet_position(layout, slot));
      }
    }
    for (std::size_t at = 0; at < layout.slots.size(); ++at) {
      take(layout, layout.slots[at], best.positions[at]);
    }
    // Among otherwise equal machines, another model in another slot is no stand-in for a missing rail.
    for (LayoutSlot& slot : layout.slots) {
      for (int position = 0; position < size() && slot.position == no_rail; ++position) {
        if (!best.one_type || models_[position] == slot.model) {
          take(layout, slot, position);
        }
      }
      if (slot.position == no_rail) {
        slot.position = size();
        models_.push_back(slot.model);
      }
    }
    learn_subnets(layout);
  }

 private:
  static constexpr int several_rails = -2;

  static void take(const Layout& layout, LayoutSlot& slot, int position) {
    if (slot.position == no_rail && position >= 0 &&
        std::ranges::find(layout.slots, position, &LayoutSlot::position) == layout.slots.end()) {
      slot.position = position;
    }
  }

  int subnet_position(const Layout& layout, const LayoutSlot& slot) const {
    const bool identifies_rail =
        slot.subnet != no_subnet && std::ranges::count(layout.slots, slot.subnet, &LayoutSlot::subnet) == 1;
    return identifies_rail ? subnet_positions_[slot.subnet] : no_rail;
  }

  void learn_subnets(const Layout& layout) {
    for (const LayoutSlot& slot : layout.slots) {
      if (slot.subnet != no_subnet && subnet_positions_[slot.subnet] == no_rail) {
        const bool only_one = std::ranges::count(layout.slots, slot.subnet, &LayoutSlot::subnet) == 1;
        subnet_positions_[slot.subnet] = only_one ? slot.position : several_rails;
      }
    }
  }

  std::vector<std::string_view> models_;  // first seen at each position
  std::vector<int> subnet_positions_;
};

}  // namespace

int assign_positions(std::span<const NodeInventory> nodes, std::span<RailPorts> ports, int subnet_count) {
  // Some clouds give every machine its own PCI addresses. Comparing with the commonest layouts keeps that linear.
  constexpr std::size_t layouts_compared = 8;
  std::vector<Layout> layouts = group_layouts(nodes, ports);
  PositionTable table(subnet_count);
  for (std::size_t at = 0; at < layouts.size(); ++at) {
    Layout& layout = layouts[at];
    table.place(layout, std::span(layouts).first(std::min(at, layouts_compared)));
    for (const NodeIndex node : layout.nodes) {
      for (std::size_t slot = 0; slot < layout.slots.size(); ++slot) {
        ports[node][slot].position = layout.slots[slot].position;
      }
    }
  }
  return table.size();
}

}  // namespace fabric_probe
