#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "diagnosis/flows/stages.hpp"
#include "diagnosis/flows/trials.hpp"
#include "diagnosis/wording.hpp"
#include "record/addressing.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// The rung of the ladder at which a flow stopped.
enum class Obstacle { partition, silence, packet_size };

enum class Passage { passed, blocked, says_nothing };

Passage passage_of(const FlowSample& flow, Obstacle obstacle) {
  if (!crosses_the_fabric(flow) || flow.plan.uses_gpu()) {
    return Passage::says_nothing;
  }
  if (!flow.failure || flow.failure->cause == FailureCause::corrupt_data) {
    return Passage::passed;
  }
  std::optional<Obstacle> met;
  switch (flow.failure->cause) {
    case FailureCause::no_shared_pkey:
      met = Obstacle::partition;
      break;
    case FailureCause::no_answer:
    case FailureCause::bad_gid:
    case FailureCause::port_down:
      met = flow.failure->largest_working_bytes ? Obstacle::packet_size : Obstacle::silence;
      break;
    default:
      return Passage::says_nothing;
  }
  return met == obstacle ? Passage::blocked : met > obstacle ? Passage::passed : Passage::says_nothing;
}

bool share_a_partition(const RunRecord& record, LinkIndex first, LinkIndex second) {
  return shared_pkey(record.port_of(first), record.port_of(second)).has_value();
}

/// A port that shares a partition with more than half of the rail.
std::optional<LinkIndex> member_of_usual_partition(const RunRecord& record, const std::vector<LinkIndex>& rail) {
  for (const LinkIndex candidate : spread_sample(rail, 8)) {
    const auto sharing =
        std::ranges::count_if(rail, [&](LinkIndex link) { return share_a_partition(record, link, candidate); });
    if (sharing * 2 > std::ssize(rail) && rail.size() > 2) {
      return candidate;
    }
  }
  return std::nullopt;
}

/// A link's flows against one obstacle.
struct Blockage {
  std::vector<FlowIndex> flows;  // the blocked ones
  std::set<LinkIndex> partners;  // blocked with these since it last passed
  std::set<LinkIndex> partners_ever;
  bool retested = false;  // since it last passed
  bool ever_passed = false;
  std::optional<Direction> direction;

  bool is_cut_off() const { return partners.size() >= 2 || (!ever_passed && !partners.empty()); }
};

class ObstacleSearch {
 public:
  ObstacleSearch(Inquiry& inquiry, Obstacle obstacle) : inquiry_(inquiry), obstacle_(obstacle) {}

  void run() {
    std::set<LinkIndex> touched;
    for (const FlowSample& flow : inquiry_.record.flows) {
      if (flow.failure && passage(flow) == Passage::blocked) {
        touched.insert({flow.plan.sender.link, flow.plan.receiver.link});
      }
    }
    if (touched.empty()) {
      return;
    }
    for (const LinkIndex link : touched) {
      if (Blockage blockage = blockage_of(link); blockage.is_cut_off()) {
        cut_off_.emplace(link, std::move(blockage));
      }
    }
    if (obstacle_ == Obstacle::partition) {
      cut_off_other_partitions();
    }
    judge_cut_off_links();
    judge_pairs(touched);
  }

 private:
  Passage passage(const FlowSample& flow) const {
    return inquiry_.is_explained(flow.plan) ? Passage::says_nothing : passage_of(flow, obstacle_);
  }

  Blockage blockage_in(LinkIndex link, std::optional<FlowRole> role) const {
    Blockage blockage;
    for (const FlowIndex index : inquiry_.flows_of[link]) {
      const FlowSample& flow = inquiry_.flow(index);
      const Passage result = role && end_of(flow.plan, *role).link != link ? Passage::says_nothing : passage(flow);
      if (result == Passage::passed) {
        blockage.ever_passed = true;
        blockage.retested = false;
        blockage.partners.clear();
      } else if (result == Passage::blocked) {
        blockage.flows.push_back(index);
        blockage.partners.insert(partner_in(flow.plan, link));
        blockage.partners_ever.insert(partner_in(flow.plan, link));
        blockage.retested = blockage.retested || is_retest(flow);
      }
    }
    blockage.direction = role ? direction_of(*role) : Direction::both;
    return blockage;
  }

  /// Silence cuts both ways, since acknowledgements need the way back; a size limit may cut only one.
  Blockage blockage_of(LinkIndex link) const {
    if (obstacle_ == Obstacle::packet_size) {
      Blockage sending = blockage_in(link, FlowRole::sender);
      Blockage receiving = blockage_in(link, FlowRole::receiver);
      if (sending.is_cut_off() != receiving.is_cut_off()) {
        return sending.is_cut_off() ? sending : receiving;
      }
    }
    return blockage_in(link, std::nullopt);
  }

  /// Ports on a wrong key may pass with each other, so the tables decide where most of a rail agrees.
  void cut_off_other_partitions() {
    for (const std::vector<LinkIndex>& rail : inquiry_.layout.rails) {
      const auto member = member_of_usual_partition(inquiry_.record, rail);
      for (const LinkIndex link : member ? std::span(rail) : std::span<const LinkIndex>()) {
        cut_off_.erase(link);
        if (!inquiry_.explained[link] && !share_a_partition(inquiry_.record, link, *member) && link != *member) {
          cut_off_[link] = blockage_in(link, std::nullopt);
          cut_off_[link].partners = {*member};
        }
      }
    }
  }

  bool is_good(LinkIndex link) const { return !cut_off_.contains(link); }

  void judge_cut_off_links() {
    std::vector<LinkIndex> judged = inquiry_.probed;
    std::erase_if(judged, [&](LinkIndex link) { return inquiry_.explained[link]; });
    std::vector<LinkIndex> links;
    std::map<int, bool> rail_has_good_link;
    for (const auto& [link, blockage] : cut_off_) {
      const auto [rail, is_new] = rail_has_good_link.try_emplace(inquiry_.record.links[link].rail);
      if (is_new) {
        rail->second = std::ranges::any_of(inquiry_.rail_of(link), [&](LinkIndex other) {
          return is_good(other) && !inquiry_.explained[other] && inquiry_.is_reachable(other);
        });
      }
      if (rail->second && !has_good_partner(link)) {
        retest_victim(link);
      } else {
        links.push_back(link);
      }
    }
    std::vector<LinkIndex> accounted;
    for (const LinkGroup& group : pair_off_small_rails(links, judged)) {
      if (group.wider_than_a_host() || has_good_partner(group.links.front())) {
        judge_group(group);
        accounted.insert(accounted.end(), group.links.begin(), group.links.end());
      }
    }
    inquiry_.explain(accounted);
  }

  /// A rail of two links that do not reach each other is a pair, not a rail fault.
  std::vector<LinkGroup> pair_off_small_rails(std::vector<LinkIndex> links, std::span<const LinkIndex> judged) const {
    auto groups = group_by_place(inquiry_.record, links, judged);
    if (groups.size() == 1 && groups.front().scope == Scope::fabric && links.size() > 2) {
      return groups;
    }
    std::erase_if(links, [&](LinkIndex link) { return inquiry_.rail_of(link).size() < 3; });
    return group_by_place(inquiry_.record, links, judged);
  }

  bool has_good_partner(LinkIndex link) const {
    return std::ranges::any_of(cut_off_.at(link).partners, [&](LinkIndex partner) { return is_good(partner); });
  }

  /// It met only partners that reach nobody, so nothing is known about it yet.
  void retest_victim(LinkIndex link) {
    for (const FlowRole role : both_roles) {
      inquiry_.retest_with_partners({link}, role, 1, [&](LinkIndex other) { return is_good(other); });
    }
  }

  void judge_group(const LinkGroup& group) {
    const std::vector<LinkIndex> sample = spread_sample(group.links, 2);
    const Blockage& first = cut_off_.at(sample.front());
    const auto was_retested = [&](LinkIndex link) { return cut_off_.at(link).retested; };
    // Partition tables are read, not measured, so they need no retest.
    const bool confirmed = obstacle_ == Obstacle::partition || std::ranges::any_of(group.links, was_retested);
    const auto is_partner = [&](LinkIndex other) { return group.scope >= Scope::rail || is_good(other); };
    if (!confirmed) {
      const FlowRole role = first.direction == Direction::rx ? FlowRole::receiver : FlowRole::sender;
      for (const LinkIndex link : sample) {
        inquiry_.retest_with_partners({link}, role, 1, is_partner);
      }
    }
    Blame blame = blame_group(group, FindingCode::unreachable, CauseClass::unknown,
                              confirmed ? Severity::fault : Severity::suspect);
    blame.finding.direction = first.direction;
    const auto witness =
        std::ranges::find_if(group.links, [&](LinkIndex link) { return !cut_off_.at(link).flows.empty(); });
    describe(blame.finding, name_group(inquiry_.record, group),
             obstacle_ == Obstacle::partition ? "the other ports" : "any partner",
             (witness != group.links.end() ? cut_off_.at(*witness) : first).flows);
    if (obstacle_ == Obstacle::silence && !try_other_gids(inquiry_, group, is_partner, blame.finding)) {
      try_other_rails(inquiry_, group, cut_off_on_node_of(group), blame);
    }
    add_alternatives(inquiry_, group, blame.finding);
    if (!blame.finding.summary.empty()) {
      inquiry_.blames.push_back(std::move(blame));
    }
  }

  std::vector<LinkIndex> cut_off_on_node_of(const LinkGroup& group) const {
    std::vector<LinkIndex> links;
    const NodeIndex node = inquiry_.record.links[group.links.front()].node;
    for (const auto& [link, blockage] : cut_off_) {
      if (inquiry_.record.links[link].node == node && !group.wider_than_a_host()) {
        links.push_back(link);
      }
    }
    return links;
  }

  void judge_pairs(const std::set<LinkIndex>& touched) {
    std::map<std::pair<LinkIndex, LinkIndex>, std::vector<FlowIndex>> pairs;
    std::vector<std::pair<LinkIndex, Blockage>> recovered;
    for (const LinkIndex link : touched) {
      Blockage blockage = blockage_in(link, std::nullopt);
      for (const FlowIndex index : blockage.flows) {
        if (const FlowPlan& plan = inquiry_.flow(index).plan; plan.sender.link == link) {
          pairs[std::minmax(plan.sender.link, plan.receiver.link)].push_back(index);
        }
      }
      if (blockage.partners_ever.size() >= 2) {
        recovered.emplace_back(link, std::move(blockage));
      }
    }
    std::vector<LinkIndex> accounted;
    constexpr std::size_t most_pairs = 16;
    std::size_t open_pairs = 0;
    for (const auto& [links, flows] : pairs) {
      if (!passes_since(flows.back()) && open_pairs++ < most_pairs) {
        judge_pair(flows);
        if (inquiry_.rail_of(links.first).size() < 3) {
          accounted.insert(accounted.end(), {links.first, links.second});
        }
      }
    }
    if (open_pairs > most_pairs) {
      inquiry_.gaps.push_back(
          {count_of(open_pairs - most_pairs, "more failed pair"), "too many to retest and list", true});
    }
    for (const auto& [link, blockage] : recovered) {
      if (obstacle_ == Obstacle::silence &&
          std::ranges::all_of(blockage.flows, [&](FlowIndex index) { return passes_since(index); })) {
        report_outage(link, blockage);
      }
    }
    inquiry_.explain(accounted);
  }

  /// Whether the same two links have since carried a flow: either way after silence, else the same way.
  bool passes_since(FlowIndex failed) const {
    if (inquiry_.record.header.source == Source::imported) {
      return false;  // the order of a table's rows is not that of time
    }
    const FlowPlan& plan = inquiry_.flow(failed).plan;
    return std::ranges::any_of(inquiry_.flows_of[plan.sender.link], [&](FlowIndex index) {
      const FlowSample& flow = inquiry_.flow(index);
      const LinkIndex partner =
          obstacle_ == Obstacle::packet_size ? flow.plan.receiver.link : partner_in(flow.plan, plan.sender.link);
      return index > failed && partner == plan.receiver.link && passage(flow) == Passage::passed;
    });
  }

  void judge_pair(const std::vector<FlowIndex>& flows) {
    const FlowPlan& plan = inquiry_.flow(flows.front()).plan;
    const bool retested = std::ranges::any_of(flows, [&](FlowIndex index) { return is_retest(inquiry_.flow(index)); });
    const bool confirmed = retested || obstacle_ == Obstacle::partition;
    if (!confirmed) {
      inquiry_.repeat_alone(plan);
    }
    // Either end may have failed outright just now: see whether each still reaches others.
    bool ends_cleared = true;
    for (const FlowRole role : both_roles) {
      const LinkIndex link = end_of(plan, role).link;
      if (obstacle_ != Obstacle::partition && !blockage_in(link, std::nullopt).partners.empty() &&
          !passed_after(link, flows.front())) {
        const auto is_other = [&](LinkIndex other) { return is_good(other) && other != partner_in(plan, link); };
        ends_cleared = !inquiry_.retest_with_partners({link}, role, 1, is_other) && ends_cleared;
      }
    }
    Blame blame = blame_pair(plan, FindingCode::unreachable, CauseClass::unknown,
                             confirmed && ends_cleared ? Severity::fault : Severity::suspect);
    const bool one_way = std::ranges::all_of(
        flows, [&](FlowIndex index) { return inquiry_.flow(index).plan.sender.link == plan.sender.link; });
    blame.finding.direction = one_way && obstacle_ == Obstacle::packet_size ? Direction::tx : Direction::both;
    describe(blame.finding, inquiry_.record.link_id(plan.sender.link), inquiry_.record.link_id(plan.receiver.link),
             flows);
    if (inquiry_.rail_of(plan.sender.link).size() < 3) {
      blame.finding.evidence.emplace_back("With no third node, the two ends cannot be told apart.");
      if (obstacle_ == Obstacle::silence) {
        const auto anyone = [](LinkIndex /*other*/) { return true; };
        try_other_gids(inquiry_, {Scope::path, std::nullopt, blame.culprits}, anyone, blame.finding);
      }
    }
    inquiry_.blames.push_back(std::move(blame));
  }

  bool passed_after(LinkIndex link, FlowIndex moment) const {
    return std::ranges::any_of(inquiry_.flows_of[link], [&](FlowIndex index) {
      return index > moment && passage(inquiry_.flow(index)) == Passage::passed;
    });
  }

  void report_outage(LinkIndex link, const Blockage& blockage) {
    const LinkGroup group{Scope::link, std::nullopt, {link}};
    Blame blame = blame_group(group, FindingCode::unreachable, CauseClass::unknown, Severity::suspect);
    blame.finding.direction = Direction::both;
    blame.finding.summary = fmt::format("{} went silent with {} and then recovered", inquiry_.record.link_id(link),
                                        count_of(blockage.partners_ever.size(), "partner"));
    add_flow_evidence(inquiry_, blockage.flows, blame.finding);
    blame.finding.next_step =
        fmt::format("Watch it under load with `--profile soak --link {}`.", inquiry_.record.link_id(link));
    inquiry_.blames.push_back(std::move(blame));
  }

  void describe(Finding& finding, const std::string& subject, const std::string& partner,
                const std::vector<FlowIndex>& flows) const {
    add_flow_evidence(inquiry_, flows, finding);
    if (obstacle_ == Obstacle::silence) {
      finding.summary = fmt::format("{} is up but does not reach {}", subject, partner);
      finding.next_step =
          "Silence alone does not mean a bad cable. Check the switch port's state, VLAN or partition, routes and "
          "access lists, and that the cable goes to the right switch.";
      return;
    }
    finding.cause_class = CauseClass::config;
    if (obstacle_ == Obstacle::partition) {
      finding.code = FindingCode::pkey_mismatch;
      finding.summary = fmt::format("{} shares no usable partition with {}", subject, partner);
      finding.next_step = "Add the ports to the job's partition in the subnet manager, with full membership.";
      return;
    }
    std::uint32_t largest = 0;
    for (const FlowIndex index : flows) {
      largest = std::max(largest, *inquiry_.flow(index).failure->largest_working_bytes);
    }
    finding.code = FindingCode::mtu_mismatch;
    finding.summary =
        fmt::format("{} passes writes of up to {} bytes, but no full-size packet, with {}", subject, largest, partner);
    finding.next_step = "No cable is at fault. Raise the MTU of the switch ports on the way to that of the hosts.";
  }

  Inquiry& inquiry_;
  Obstacle obstacle_;
  std::map<LinkIndex, Blockage> cut_off_;
};

}  // namespace

void judge_reachability(Inquiry& inquiry) {
  for (const Obstacle obstacle : {Obstacle::partition, Obstacle::silence, Obstacle::packet_size}) {
    ObstacleSearch(inquiry, obstacle).run();
  }
}

}  // namespace fabric_probe
