#include "record/flow_control.hpp"

#include <algorithm>

#include "record/inventory.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::uint64_t same_count_in(std::span<const EthernetCount> counts, const EthernetCount& wanted) {
  const auto found = std::ranges::find_if(counts, [&](const EthernetCount& each) {
    return each.event == wanted.event && each.priority == wanted.priority;
  });
  return found == counts.end() ? 0 : found->count;
}

std::optional<std::uint8_t> small_job_setting(const NodeInventory& node, const std::string& name,
                                              std::uint64_t highest) {
  const auto setting = node.nccl_settings.find(name);
  if (setting == node.nccl_settings.end()) {
    return std::nullopt;
  }
  const std::string text = to_lower(trim(setting->second));
  const auto value = parse_unsigned(text, text.starts_with("0x") ? 16 : 10);
  return value && *value <= highest ? std::optional(static_cast<std::uint8_t>(*value)) : std::nullopt;
}

}  // namespace

std::optional<std::vector<EthernetCount>> count_changes(const InterfaceReading& before, const InterfaceReading& after) {
  const auto fell = [&](const EthernetCount& earlier) { return same_count_in(after.counts, earlier) < earlier.count; };
  // A reading with no counts at all may have failed, and must not pass for zeros.
  if (before.counts.empty() || before.settings.pfc != after.settings.pfc || std::ranges::any_of(before.counts, fell)) {
    return std::nullopt;
  }
  std::vector<EthernetCount> changes;
  for (const EthernetCount& now : after.counts) {
    if (const std::uint64_t earlier = same_count_in(before.counts, now); now.count > earlier) {
      changes.push_back({now.event, now.priority, now.count - earlier});
    }
  }
  return changes;
}

std::optional<std::vector<EthernetCount>> count_changes(const FlowControlReading& before,
                                                        const FlowControlReading& after) {
  if (before.interfaces.empty() ||
      !std::ranges::equal(before.interfaces, after.interfaces, {}, &InterfaceReading::name, &InterfaceReading::name)) {
    return std::nullopt;
  }
  std::vector<EthernetCount> all;
  for (std::size_t index = 0; index < before.interfaces.size(); ++index) {
    const auto changes = count_changes(before.interfaces[index], after.interfaces[index]);
    if (!changes) {
      return std::nullopt;
    }
    all.insert(all.end(), changes->begin(), changes->end());
  }
  return all;
}

EthernetCount largest_count(std::span<const EthernetCount> counts, EthernetEvent event,
                            std::optional<PrioritySet> among) {
  EthernetCount largest{event};
  for (const EthernetCount& each : counts) {
    const bool is_wanted = !among || (each.priority && (*among & priority_bit(*each.priority)) != 0);
    if (each.event == event && is_wanted && each.count > largest.count) {
      largest = each;
    }
  }
  return largest;
}

std::uint64_t count_on(std::span<const EthernetCount> counts, EthernetEvent event, PrioritySet priorities) {
  std::uint64_t total = 0;
  for (const EthernetCount& each : counts) {
    if (each.event == event && each.priority && (priorities & priority_bit(*each.priority)) != 0) {
      total += each.count;
    }
  }
  return total;
}

std::optional<std::uint8_t> job_traffic_class(const NodeInventory& node) {
  return small_job_setting(node, "NCCL_IB_TC", 255);
}

std::optional<std::uint8_t> job_service_level(const NodeInventory& node) {
  return small_job_setting(node, "NCCL_IB_SL", 15);
}

std::string name_priorities(PrioritySet priorities) {
  std::string numbers;
  for (Priority priority = 0; priority <= highest_priority; ++priority) {
    if ((priorities & priority_bit(priority)) != 0) {
      const bool is_last = priorities >> priority == 1;
      numbers += numbers.empty() ? "" : is_last ? " and " : ", ";
      numbers += std::to_string(priority);
    }
  }
  return numbers.empty() ? "no priority" : (numbers.size() == 1 ? "priority " : "priorities ") + numbers;
}

}  // namespace fabric_probe
