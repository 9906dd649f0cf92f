#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "diagnosis/far_end_evidence.hpp"

namespace fabric_probe {
namespace {

struct LeafRails {
  std::vector<std::size_t> links_by_rail;
  std::size_t links = 0;
  std::optional<int> rail;  // the one that two thirds of its links are on
};

/// Which rail each leaf serves, where the fabric gives each rail leaves of its own.
class RailAlignment {
 public:
  explicit RailAlignment(const AuditView& view) : record_(view.record), leaf_of_(view.links.size()) {
    const std::vector<bool> is_sure = links_with_sure_far_end(record_);
    for (LinkIndex link = 0; link < view.links.size(); ++link) {
      if (is_sure[link]) {
        LeafRails& leaf = leaves_[record_.links[link].switch_port->switch_name];
        leaf.links_by_rail.resize(view.rail_count);
        ++leaf.links_by_rail[record_.links[link].position_rail];
        ++leaf.links;
        leaf_of_[link] = &leaf;
      }
    }
    std::size_t mapped = 0;
    std::size_t aligned = 0;
    for (auto& [name, leaf] : leaves_) {
      mapped += leaf.links;
      if (const auto most = std::ranges::max_element(leaf.links_by_rail); 3 * *most >= 2 * leaf.links) {
        leaf.rail = static_cast<int>(most - leaf.links_by_rail.begin());
        aligned += *most;
      }
    }
    is_aligned_ = 3 * aligned >= 2 * mapped;
  }

  /// The leaf, where it is another rail's.
  const LeafRails* foreign_leaf(LinkIndex link) const {
    const LeafRails* leaf = leaf_of_[link];
    return is_aligned_ && leaf != nullptr && leaf->rail && *leaf->rail != record_.links[link].position_rail ? leaf
                                                                                                            : nullptr;
  }

 private:
  const RunRecord& record_;
  std::unordered_map<std::string_view, LeafRails> leaves_;
  std::vector<const LeafRails*> leaf_of_;  // by link
  bool is_aligned_ = false;
};

LinkSymptom describe_miscabling(const RunRecord& record, const RailAlignment& alignment, LinkIndex index) {
  const Link& link = record.links[index];
  const LeafRails* leaf = alignment.foreign_leaf(index);
  LinkSymptom symptom{fmt::format("sits in the place of rail {}, and is cabled to rail {}", link.position_rail,
                                  leaf != nullptr ? *leaf->rail : link.rail)};
  if (link.rail != link.position_rail && !record.port_of(index).subnet.empty()) {
    symptom.evidence.push_back(
        fmt::format("its subnet, {}, is that of rail {}", record.port_of(index).subnet, link.rail));
  }
  if (leaf != nullptr) {
    symptom.evidence.push_back(fmt::format("its cable goes to {}, where {} of {} links are of rail {}",
                                           to_text(*link.switch_port), leaf->links_by_rail[*leaf->rail], leaf->links,
                                           *leaf->rail));
  }
  if (symptom.evidence.empty()) {
    symptom.evidence.push_back(
        fmt::format("on other nodes the adapter in this PCI position is on rail {}", link.position_rail));
  }
  return symptom;
}

/// Subnets show only that nodes disagree. Where as many are cabled one way as the other, either side may be wrong.
void name_both_sides_of_a_tie(const AuditView& view, const RailAlignment& alignment, std::vector<Blame>& blames) {
  const RunRecord& record = view.record;
  const auto is_on_the_map = [&](const Blame& blame) {
    return std::ranges::any_of(blame.culprits, [&](LinkIndex link) { return alignment.foreign_leaf(link) != nullptr; });
  };
  if (blames.empty() || std::ranges::any_of(blames, is_on_the_map)) {
    return;
  }
  const int position = record.links[blames.front().culprits.front()].position_rail;
  std::vector<NodeIndex> one_way;
  std::vector<NodeIndex> other_way;
  for (const LinkIndex index : view.up_links) {
    if (const Link& link = record.links[index]; link.position_rail == position) {
      (link.rail == position ? one_way : other_way).push_back(link.node);
    }
  }
  if (one_way.size() != other_way.size() || other_way.size() != blames.size()) {
    return;
  }
  Blame tie{.finding = blames.front().finding};
  tie.finding.scope = Scope::path;
  tie.finding.summary =
      fmt::format("the cables of {} are on other rails than those of {}; either side may be the wrong one",
                  name_nodes(view, other_way), name_nodes(view, one_way));
  tie.finding.next_step = "Compare both sides with the cabling plan, and move the cables that differ from it.";
  for (const auto* side : {&one_way, &other_way}) {
    for (const NodeIndex node : *side) {
      tie.finding.hosts.push_back(record.nodes[node].host);
    }
  }
  for (const Blame& blame : blames) {
    tie.affected.insert(tie.affected.end(), blame.culprits.begin(), blame.culprits.end());
  }
  blames = {std::move(tie)};
}

}  // namespace

void audit_cabling(const AuditView& view, Audit& audit) {
  const RunRecord& record = view.record;
  const RailAlignment alignment(view);
  const SymptomWording wording{
      .code = FindingCode::miscabled,
      .cause_class = CauseClass::config,
      .severity = Severity::fault,
      .plural = "are cabled to other rails than their own",
      .next_step =
          "Move each cable to its own rail's switch. If they are already there, correct the ports' addresses "
          "or take a new fabric map.",
      .describe = [&](LinkIndex link) { return describe_miscabling(record, alignment, link); }};
  std::vector<Blame> blames;
  for (const AuditedNode& node : view.nodes) {
    const auto strays =
        std::ranges::count_if(node.links, [&](LinkIndex link) { return alignment.foreign_leaf(link) != nullptr; });
    LinkGroup group;
    for (const LinkIndex link : node.links) {
      // Many links of one rail on another's leaf are an overflow by design, unless the node shows a swap.
      const LeafRails* leaf = alignment.foreign_leaf(link);
      const bool is_stray =
          leaf != nullptr && (strays > 1 || leaf->links_by_rail[record.links[link].position_rail] == 1);
      if (is_stray || record.links[link].rail != record.links[link].position_rail) {
        group.links.push_back(link);
      }
    }
    if (!group.links.empty()) {
      group.scope = group.links.size() == 1 ? Scope::link : Scope::node;
      blames.push_back(blame_symptom(view, group, wording));
    }
  }
  name_both_sides_of_a_tie(view, alignment, blames);
  audit.blames.insert(audit.blames.end(), blames.begin(), blames.end());
}

}  // namespace fabric_probe
