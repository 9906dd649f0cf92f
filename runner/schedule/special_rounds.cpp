#include "runner/schedule/special_rounds.hpp"

#include <algorithm>
#include <map>

namespace fabric_probe {
namespace {

constexpr std::size_t smallest_incast_group = 3;
/// Four senders offer four times what the receiver's cable carries, which fills any switch's buffer in milliseconds.
constexpr std::size_t largest_incast_group = 5;

/// The links of one leaf, so that only its buffers are tested. Leaves with too few share a set.
std::vector<std::vector<LinkIndex>> incast_sets(const RunRecord& record, const Layout& layout,
                                                std::span<const LinkIndex> rail) {
  std::map<std::optional<std::uint32_t>, std::vector<LinkIndex>> by_leaf;
  for (const LinkIndex link : rail) {
    if (record.port_of(link).link_layer == LinkLayer::ethernet) {
      by_leaf[layout.leaf[link]].push_back(link);
    }
  }
  std::vector<std::vector<LinkIndex>> sets(1);
  for (auto& [leaf, links] : by_leaf) {
    if (links.size() >= smallest_incast_group) {
      sets.push_back(std::move(links));
    } else {
      sets.front().insert(sets.front().end(), links.begin(), links.end());
    }
  }
  if (sets.front().size() < smallest_incast_group && sets.size() > 1) {
    sets.back().insert(sets.back().end(), sets.front().begin(), sets.front().end());
    sets.front().clear();
  }
  return sets;
}

void add_incasts(std::span<const LinkIndex> group, Seconds duration, std::vector<Round>& rounds) {
  rounds.resize(std::max(rounds.size(), group.size()));
  for (std::size_t turn = 0; turn < group.size(); ++turn) {
    for (const LinkIndex sender : group) {
      if (sender != group[turn]) {
        rounds[turn].push_back(
            {.sender = {sender}, .receiver = {group[turn]}, .duration = duration, .kind = FlowKind::incast});
      }
    }
  }
}

}  // namespace

std::vector<Round> incast_rounds(const RunRecord& record, const Layout& layout) {
  std::vector<Round> rounds;
  for (const std::vector<LinkIndex>& rail : layout.rails) {
    for (const std::vector<LinkIndex>& links : incast_sets(record, layout, rail)) {
      const std::size_t count = links.size();
      const std::size_t groups =
          count < smallest_incast_group ? 0 : (count + largest_incast_group - 1) / largest_incast_group;
      for (std::size_t group = 0; group < groups; ++group) {
        const std::size_t first = count * group / groups;
        add_incasts(std::span(links).subspan(first, count * (group + 1) / groups - first),
                    record.header.settings.flow_duration, rounds);
      }
    }
  }
  return rounds;
}

std::vector<Round> bond_member_rounds(const RunRecord& record, const std::vector<Round>& plain_rounds) {
  std::vector<Round> rounds;
  for (const Round& plain : plain_rounds) {
    const std::size_t first = rounds.size();
    for (FlowPlan flow : plain) {
      const std::vector<MemberIndex> sending = active_members(record.port_of(flow.sender.link));
      const std::size_t turns = std::max(sending.size(), active_members(record.port_of(flow.receiver.link)).size());
      flow.kind = FlowKind::bond_member;
      flow.one_route = true;  // so that the switch hashes all of it onto one of the receiver's members
      for (std::size_t turn = 0; turns > 1 && turn < turns; ++turn) {
        flow.bond_member = sending.empty() ? std::nullopt : std::optional(sending[turn % sending.size()]);
        rounds.resize(std::max(rounds.size(), first + turn + 1));
        rounds[first + turn].push_back(flow);
      }
    }
  }
  return rounds;
}

}  // namespace fabric_probe
