// Each member of a bond has its own cable, and is judged against the others of its bond.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "diagnosis/audits/folding.hpp"
#include "diagnosis/ethernet/each_rule.hpp"
#include "diagnosis/phrases.hpp"
#include "support/shell_words.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// For each direction of a bond. Where a hash picks the member, about half of them meet the one in question.
constexpr std::size_t most_member_retests = 24;
constexpr std::size_t member_retests_per_partner = 2;

const EndDetail& detail_of(const SpecialFlow& flow, FlowRole role) {
  return role == FlowRole::sender ? flow.sender : flow.receiver;
}

enum class MemberHarm { none, slow, lossy };

/// What one direction of a bond carried, by member.
struct BondSide {
  std::map<MemberIndex, std::vector<const SpecialFlow*>> flows;
  std::size_t retests = 0;
  std::string pin_refusal;
  std::map<MemberIndex, MemberHarm> harm;  // that all of a member's flows show, and not all of the others'
  Gbps typical;
};

class BondJudge {
 public:
  explicit BondJudge(Inquiry& inquiry) : inquiry_(inquiry), record_(inquiry.record) {}

  void run() {
    file_flows();
    for (auto& [end, side] : sides_) {
      find_harm(side);
    }
    std::vector<LinkIndex> blamed;
    for (const auto& [end, side] : sides_) {
      for (const auto& [member, harm] : side.harm) {
        if (harm != MemberHarm::none && settle(end.first, end.second, member)) {
          blamed.push_back(end.first);
        }
      }
      if (may_hide_a_bad_member(end.first, end.second) && side.retests < most_member_retests &&
          inquiry_.is_reachable(end.first)) {
        ask_for_retests(end.first, end.second, partners_for(end.first), side.retests);
      }
    }
    report_unjudged_members();
    inquiry_.set_aside_ends(blamed);
  }

 private:
  using BondEnd = std::pair<LinkIndex, FlowRole>;

  bool is_bond(LinkIndex link) const { return active_members(record_.port_of(link)).size() > 1; }

  void file_flows() {
    for (const SpecialFlow& flow : record_.special_flows) {
      const FlowPlan& plan = flow.sample.plan;
      if (plan.kind != FlowKind::bond_member || inquiry_.set_aside[plan.sender.link] ||
          inquiry_.set_aside[plan.receiver.link]) {
        continue;
      }
      for (const FlowRole role : both_roles) {
        const LinkIndex link = end_of(plan, role).link;
        if (!is_bond(link)) {
          continue;
        }
        BondSide& side = sides_[{link, role}];
        const EndDetail& detail = detail_of(flow, role);
        side.retests += is_retest(flow.sample) ? 1 : 0;
        side.pin_refusal = detail.pin_refusal.empty() ? side.pin_refusal : detail.pin_refusal;
        if (has_rate(flow.sample) && detail.bond_member &&
            *detail.bond_member < record_.port_of(link).bond_members.size()) {
          side.flows[*detail.bond_member].push_back(&flow);
        }
      }
    }
  }

  static Gbps rate_of_flow(const SpecialFlow* flow) { return flow->sample.measured.throughput->rate; }

  bool shows(const SpecialFlow* flow, MemberHarm harm, const BondSide& side) const {
    const auto lost = static_cast<double>(gaps_reported_to(flow->sample));
    return harm == MemberHarm::slow
               ? rate_of_flow(flow) < side.typical * (1 - inquiry_.limits.slow_share)
               : lost >= inquiry_.limits.loss_events &&
                     lost >= inquiry_.limits.loss_per_packet * static_cast<double>(flow->sample.measured.packets);
  }

  /// A flow is never better than a member that it crosses, so one good flow clears that member.
  void find_harm(BondSide& side) const {
    for (const auto& [member, flows] : side.flows) {
      std::vector<double> rates;
      std::ranges::transform(flows, std::back_inserter(rates),
                             [](const auto* flow) { return rate_of_flow(flow).value; });
      side.typical = std::max(side.typical, Gbps{typical_of_the_good(std::move(rates), inquiry_.limits.slow_share)});
    }
    for (const MemberHarm harm : {MemberHarm::slow, MemberHarm::lossy}) {  // loss slows, so it has the last word
      const auto is_harmed = [&](const auto& entry) {
        return std::ranges::all_of(entry.second, [&](const SpecialFlow* flow) { return shows(flow, harm, side); });
      };
      const bool has_good_member = !std::ranges::all_of(side.flows, is_harmed);
      for (const auto& entry : side.flows) {
        MemberHarm& found = side.harm[entry.first];
        found = has_good_member && is_harmed(entry) ? harm : found;
      }
    }
  }

  /// A hash has kept all flows off some member, and the link's plain flows are unlike those that were seen.
  bool may_hide_a_bad_member(LinkIndex link, FlowRole role) const {
    const BondSide& side = sides_.at({link, role});
    if (side.flows.empty() || side.flows.size() >= active_members(record_.port_of(link)).size()) {
      return false;
    }
    return std::ranges::any_of(inquiry_.flows_of[link], [&](FlowIndex index) {
      const FlowSample& flow = inquiry_.flow(index);
      return end_of(flow.plan, role).link == link && has_rate(flow) && is_comparable(flow) && !flow.plan.uses_gpu() &&
             (std::abs(1 - flow.measured.throughput->rate / side.typical) > inquiry_.limits.slow_share ||
              static_cast<double>(gaps_reported_to(flow)) >= inquiry_.limits.loss_events);
    });
  }

  /// Absent where the flow's end is a bond, and it is not known which member carried it.
  std::optional<bool> is_cleared_at(const SpecialFlow& flow, FlowRole role) const {
    const auto side = sides_.find({end_of(flow.sample.plan, role).link, role});
    if (side == sides_.end()) {
      return true;
    }
    const auto member = detail_of(flow, role).bond_member;
    const auto harm = member ? side->second.harm.find(*member) : side->second.harm.end();
    return harm == side->second.harm.end() ? std::nullopt : std::optional(harm->second == MemberHarm::none);
  }

  std::vector<LinkIndex> partners_for(LinkIndex link) const {
    const std::span<const LinkIndex> rail = inquiry_.rail_of(link);
    const std::size_t position = inquiry_.layout.position[link];
    std::vector<LinkIndex> partners;
    for (std::size_t step = 1; step < rail.size() && partners.size() < 2; ++step) {
      for (const LinkIndex other :
           {rail[(position + step) % rail.size()], rail[(position + rail.size() - step) % rail.size()]}) {
        if (partners.size() < 2 && inquiry_.is_reachable(other) && !inquiry_.set_aside[other] &&
            std::ranges::count(partners, other) == 0) {
          partners.push_back(other);
        }
      }
    }
    return partners;
  }

  /// Each gets a new flow label. The sender's members take turns, which also tests the good ones again.
  void ask_for_retests(LinkIndex link, FlowRole role, std::span<const LinkIndex> partners, std::size_t done) {
    for (const LinkIndex partner : partners) {
      const LinkIndex sender = role == FlowRole::sender ? link : partner;
      const std::vector<MemberIndex> members = active_members(record_.port_of(sender));
      for (std::size_t turn = 0; turn < std::max(member_retests_per_partner, members.size()); ++turn) {
        inquiry_.retests.push_back(
            {.sender = {sender},
             .receiver = {role == FlowRole::sender ? partner : link},
             .purpose = FlowPurpose::retest,
             .duration = record_.header.settings.flow_duration,
             .one_route = true,
             .kind = FlowKind::bond_member,
             .bond_member = members.empty() ? std::nullopt : std::optional(members[(done + turn) % members.size()])});
      }
    }
  }

  /// Reports the member if its bad flows share nothing else, and asks for more of them until then.
  bool settle(LinkIndex link, FlowRole role, MemberIndex member) {
    const BondSide& side = sides_.at({link, role});
    std::vector<const SpecialFlow*> support;
    std::set<LinkIndex> met;
    std::size_t retests = 0;
    bool other_ends_are_known = true;
    for (const SpecialFlow* flow : side.flows.at(member)) {
      if (const auto cleared = is_cleared_at(*flow, opposite(role)); cleared.value_or(true)) {
        support.push_back(flow);
        met.insert(partner_in(flow->sample.plan, link));
        retests += is_retest(flow->sample) ? 1 : 0;
        other_ends_are_known = other_ends_are_known && cleared;
      }
    }
    const bool has_control = std::ranges::any_of(side.flows, [&](const auto& entry) {
      return std::ranges::any_of(entry.second, [&](const SpecialFlow* flow) {
        return is_retest(flow->sample) && !shows(flow, side.harm.at(member), side);
      });
    });
    const std::vector<LinkIndex> partners = partners_for(link);
    // Half of the flows to a lone partner may meet a bad member of its own, unseen.
    const std::size_t least_flows = met.size() > 1 || other_ends_are_known ? 4 : 10;
    const bool is_placed = met.size() >= std::max<std::size_t>(partners.size(), 1);
    const bool is_confirmed = is_placed && support.size() >= least_flows && retests >= 2 && has_control;
    if (!is_confirmed && side.retests < most_member_retests && inquiry_.is_reachable(link)) {
      ask_for_retests(link, role, partners, side.retests);
    }
    if (!is_confirmed && (!is_placed || support.size() < least_flows / 2 || !inquiry_.is_reachable(link))) {
      unsettled_.insert(link);
      return false;
    }
    report(link, role, member, support, is_confirmed ? Severity::fault : Severity::suspect);
    return true;
  }

  void report(LinkIndex link, FlowRole role, MemberIndex member, std::vector<const SpecialFlow*> support,
              Severity severity) {
    constexpr std::size_t most_quoted = 4;
    const BondSide& side = sides_.at({link, role});
    const std::string& name = record_.port_of(link).bond_members[member].netdev;
    const bool is_lossy = side.harm.at(member) == MemberHarm::lossy;
    const Gbps rate = rate_of_flow(std::ranges::max(support, {}, rate_of_flow));
    const FindingCode code = is_lossy ? FindingCode::lossy : FindingCode::slow;
    auto blame = std::ranges::find_if(inquiry_.blames, [&](const Blame& other) {
      return other.culprits == std::vector{link} && other.finding.part == name && other.finding.code == code;
    });
    if (blame == inquiry_.blames.end()) {
      blame =
          inquiry_.blames.insert(blame, blame_group({Scope::link, name, {link}}, code, CauseClass::hardware, severity));
    }
    Finding& finding = blame->finding;
    finding.severity = std::max(finding.severity, severity);
    finding.direction = finding.direction ? Direction::both : direction_of(role);
    finding.summary =
        fmt::format("member {} of the bond {} {} {}", name, record_.link_id(link),
                    is_lossy ? "loses packets"
                             : fmt::format("is {} slower than the rest of it ({} against {})",
                                           percent(1 - rate / side.typical), to_text(rate), to_text(side.typical)),
                    when_going(*finding.direction));
    finding.next_step = fmt::format(
        "Keep {} out of jobs. Clean and reseat the cable of {} at both ends, then check with `--per-link --link {}`. "
        "If it persists, swap the cable, then the switch port.",
        record_.node_of(link).host, name, shell_words({record_.link_id(link)}));
    std::ranges::reverse(support);  // retests first
    for (const SpecialFlow* flow : std::span(support).first(std::min(support.size(), most_quoted))) {
      finding.evidence.push_back(fmt::format("{}{} over {}: {}, {} lost", is_retest(flow->sample) ? "retest " : "",
                                             name_flow(record_, flow->sample.plan), name, to_text(rate_of_flow(flow)),
                                             count_of(gaps_reported_to(flow->sample), "packet")));
    }
  }

  void report_unjudged_members() {
    std::map<std::pair<std::string_view, std::string>, std::vector<LinkIndex>> gaps;
    for (const auto& [end, side] : sides_) {
      const auto [link, role] = end;
      if (side.flows.size() >= active_members(record_.port_of(link)).size()) {
        continue;
      }
      if (role == FlowRole::receiver) {
        gaps[{"receives", "the switch picks the member, and no flow was seen on some"}].push_back(link);
      } else if (side.pin_refusal.empty()) {
        gaps[{"sends", "no flow over some of them finished"}].push_back(link);
      } else {
        gaps[{"sends", fmt::format("not judged, since QPs cannot be pinned to a member ({}) and no flow was seen on "
                                   "some",
                                   side.pin_refusal)}]
            .push_back(link);
      }
    }
    for (const auto& [key, links] : gaps) {
      inquiry_.gaps.push_back(
          {fmt::format("the rate at which each member of {} {}", name_links(record_, links), key.first), key.second});
    }
    for (const LinkIndex link : unsettled_) {
      inquiry_.uncleared[link] = true;
    }
  }

  Inquiry& inquiry_;
  const RunRecord& record_;
  std::map<BondEnd, BondSide> sides_;
  std::set<LinkIndex> unsettled_;
};

/// The member that is down, or else slower than another.
const BondMember* weak_member_of(const PortInventory& port) {
  const std::vector<BondMember>& members = port.bond_members;
  const auto down = std::ranges::find(members, MemberState::down, &BondMember::state);
  const auto slow = std::ranges::find_if(members, [&](const BondMember& member) {
    return member.rate && member.rate < std::ranges::max_element(members, {}, &BondMember::rate)->rate;
  });
  return down != members.end() ? &*down : slow != members.end() ? &*slow : nullptr;
}

}  // namespace

void judge_bond_members(Inquiry& inquiry) {
  BondJudge(inquiry).run();
}

void audit_bond_members(const AuditView& view, Audit& audit) {
  std::vector<LinkIndex> bonds;
  std::vector<LinkIndex> weakened;
  for (const LinkIndex link : view.up_links) {
    if (const PortInventory& port = view.record.port_of(link); !port.bond_members.empty()) {
      bonds.push_back(link);
      if (weak_member_of(port) != nullptr) {
        weakened.push_back(link);
      }
    }
  }
  const auto describe = [&](LinkIndex link) {
    const BondMember& member = *weak_member_of(view.record.port_of(link));
    return LinkSymptom{.statement = fmt::format("is a bond whose member {} {}", member.netdev,
                                                member.rate ? "trained at only " + to_text(*member.rate) : "is down"),
                       .evidence = {"the bond stays up while any of its members is"},
                       .part = member.netdev};
  };
  // Where no bond is whole, they may have been built so.
  report_symptom(view, weakened, bonds,
                 {.code = FindingCode::low_rate,
                  .cause_class = CauseClass::hardware,
                  .severity = weakened.size() < bonds.size() ? Severity::fault : Severity::note,
                  .plural = "are bonds with a member that is down or trained low",
                  .next_step = "Check that member's cable and switch port.",
                  .wide_next_step = "Check the switch that these members are cabled to. Do not drain a host.",
                  .describe = describe},
                 audit);
}

}  // namespace fabric_probe
