#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/flows/error_events.hpp"
#include "diagnosis/flows/stages.hpp"
#include "diagnosis/wording.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::uint64_t risen(const std::optional<CounterSet>& changes, CounterKind kind, CounterSide side) {
  return changes && !changes->empty() ? counter_total(*changes, kind, side) : 0;
}

std::uint64_t damaged_on_arrival(const FlowSample& flow) {
  return risen(flow.receiver_counters, CounterKind::physical_error, CounterSide::receiver);
}

/// Time-outs are left out: a lossy link causes them in the opposite flows too, and so does a stalled host.
ErrorCount count_loss(const RunRecord& record, const FlowSample& flow) {
  const bool too_large_for_the_path = flow.failure && flow.failure->largest_working_bytes;
  if (too_large_for_the_path || (!flow.sender_counters && !flow.receiver_counters)) {
    return {};
  }
  std::uint64_t errors = std::max({risen(flow.sender_counters, CounterKind::sequence_error, CounterSide::sender),
                                   risen(flow.receiver_counters, CounterKind::sequence_error, CounterSide::receiver),
                                   damaged_on_arrival(flow)});
  if (const auto resends = risen(flow.sender_counters, CounterKind::retransmit, CounterSide::sender);
      resends > errors && record.port_of(flow.plan.sender.link).family == DriverFamily::irdma) {
    errors = resends;  // all that this driver counts
  }
  return {errors, std::max(flow.measured.packets, errors)};
}

std::string loss_rate_text(const ErrorCount& count) {
  return fmt::format("{} in {} packets ({:.1e} a packet)", count_of(count.errors, "error"), count.chances,
                     count.rate());
}

Blame blame_loss_under_load(const std::string& where, Scope scope, std::optional<std::string> part) {
  return {{.code = FindingCode::congested,
           .scope = scope,
           .cause_class = CauseClass::congestion,
           .severity = Severity::note,
           .part = std::move(part),
           .summary = fmt::format("{} loses packets with all rails loaded, and none alone", where),
           .next_step =
               "No cable is at fault. Check that the job's traffic class is lossless (PFC, ECN) on every switch."}};
}

/// Loss in nearly every flow of a switch, a rail or the fabric, confirmed on a sample.
class WideLoss {
 public:
  explicit WideLoss(Inquiry& inquiry) : inquiry_(inquiry), background_(inquiry.record.links.size()) {
    std::vector<LinkIndex> judged;
    std::vector<LinkIndex> lossy;
    for (const LinkIndex link : inquiry.probed) {
      const auto [flows, with_loss] = survey(link);
      if (flows > 0) {
        judged.push_back(link);
      }
      if (flows > 0 && with_loss * 10 >= flows * 8) {
        lossy.push_back(link);
      }
    }
    for (const LinkGroup& group : group_by_place(inquiry.record, lossy, judged)) {
      if (group.wider_than_a_host() && group.links.size() > 2) {
        judge(group);
      }
    }
  }

  /// Within a wide finding, only a link that is far worse than the rest is a cause of its own.
  ErrorCount beyond_background(const FlowSample& flow) const {
    const ErrorCount count = count_loss(inquiry_.record, flow);
    const double background = std::max(background_[flow.plan.sender.link], background_[flow.plan.receiver.link]);
    return count.rate() > 10 * background ? count : ErrorCount{0, count.chances};
  }

  /// Retransmission slows these links, so their rates are no evidence of another fault.
  const std::vector<LinkIndex>& slowed_links() const { return slowed_links_; }

 private:
  bool is_lossy(const ErrorCount& count) const {
    return count.errors > 0 && count.rate() >= inquiry_.limits.loss_per_packet;
  }

  std::pair<std::size_t, std::size_t> survey(LinkIndex link) const {
    std::size_t flows = 0;
    std::size_t with_loss = 0;
    for (const FlowIndex index : inquiry_.flows_of[link]) {
      const FlowSample& flow = inquiry_.flow(index);
      if (crosses_the_fabric(flow) && !is_retest(flow) && !inquiry_.is_explained(flow.plan)) {
        const ErrorCount count = count_loss(inquiry_.record, flow);
        flows += count.chances > 0 ? 1 : 0;
        with_loss += is_lossy(count) ? 1 : 0;
        if (flows - with_loss > 2 && with_loss == 0) {
          break;
        }
      }
    }
    return {flows, with_loss};
  }

  void judge(const LinkGroup& group) {
    std::vector<double> rates;
    ErrorCount total;
    std::vector<FlowIndex> shown;
    std::size_t lossy_retests = 0;
    std::size_t retests = 0;
    for (const LinkIndex link : group.links) {
      for (const FlowIndex index : inquiry_.flows_of[link]) {
        const FlowSample& flow = inquiry_.flow(index);
        const ErrorCount count = count_loss(inquiry_.record, flow);
        if (flow.plan.sender.link == link && crosses_the_fabric(flow)) {
          rates.push_back(count.rate());
          total += count;
          shown.push_back(index);
          retests += is_retest(flow) ? 1 : 0;
          lossy_retests += is_retest(flow) && is_lossy(count) ? 1 : 0;
        }
      }
    }
    if (rates.empty()) {
      return;
    }
    const double typical_rate = std::max(median(rates), total.rate() / 100);
    for (const LinkIndex link : group.links) {
      background_[link] = typical_rate;
    }
    if (retests == 0) {
      for (const LinkIndex link : spread_sample(group.links, 4)) {
        inquiry_.retest_with_partners({link}, FlowRole::sender, 1, [](LinkIndex /*other*/) { return true; }, 2);
      }
    }
    const std::string name = name_group(inquiry_.record, group);
    Blame blame = blame_loss_under_load(name, group.scope, group.part);
    if (lossy_retests * 2 >= retests) {
      blame = blame_group(group, FindingCode::lossy, CauseClass::hardware,
                          retests > 0 ? Severity::fault : Severity::suspect);
      blame.finding.direction = Direction::both;
      blame.finding.summary = fmt::format("{} loses packets on all of its {} links", name, group.links.size());
      blame.finding.next_step = hardware_next_step(inquiry_, group);
      if (group.scope != Scope::fabric) {
        slowed_links_.insert(slowed_links_.end(), group.links.begin(), group.links.end());
      }
    }
    blame.finding.evidence.push_back(loss_rate_text(total));
    add_flow_evidence(inquiry_, std::move(shown), blame.finding);
    add_alternatives(inquiry_, group, blame.finding);
    inquiry_.blames.push_back(std::move(blame));
  }

  Inquiry& inquiry_;
  std::vector<double> background_;  // by link: errors a packet
  std::vector<LinkIndex> slowed_links_;
};

/// Starts the finding for a trace. With two ends and nothing to separate them, it names both.
Blame blame_trace(const Inquiry& inquiry, const ErrorTrace& trace, FindingCode code, std::string_view count_text) {
  const Severity severity = trace.outcome == ErrorOutcome::confirmed ? Severity::fault : Severity::suspect;
  std::optional<FlowRole> role = trace.role;
  if (!role &&
      std::ranges::all_of(trace.flows, [&](FlowIndex index) { return damaged_on_arrival(inquiry.flow(index)) > 0; })) {
    role = FlowRole::receiver;  // damage does not cross a switch
  }
  Blame blame = blame_pair(trace.plan, code, CauseClass::hardware, severity);
  std::string subject = name_flow(inquiry.record, trace.plan);
  if (role) {
    blame = blame_group({Scope::link, {}, {end_of(trace.plan, *role).link}}, code, CauseClass::hardware, severity);
    blame.finding.direction = direction_of(*role);
    subject = fmt::format("{} with {}", *role == FlowRole::sender ? "Sending" : "Receiving",
                          count_of(trace.partners, "partner"));
  }
  const std::string_view outcome = trace.outcome == ErrorOutcome::confirmed ? "; it repeats alone"
                                   : trace.outcome == ErrorOutcome::gone_alone
                                       ? "; the retests were clean, so it comes and goes"
                                       : "; not confirmed by a retest";
  blame.finding.evidence.push_back(fmt::format("{}: {}{}", subject, count_text, outcome));
  add_flow_evidence(inquiry, trace.flows, blame.finding);
  return blame;
}

/// Makes one finding of like findings on all links of a node or a small switch.
void widen_error_blames(const Inquiry& inquiry, std::vector<Blame>& blames) {
  std::vector<LinkIndex> links;
  for (const Blame& blame : blames) {
    if (blame.finding.scope == Scope::link) {
      links.push_back(blame.culprits.front());
    }
  }
  for (const LinkGroup& group : group_by_place(inquiry.record, links, inquiry.probed)) {
    const auto in_group = [&](const Blame& blame) {
      return blame.finding.scope == Scope::link && std::ranges::count(group.links, blame.culprits.front()) > 0;
    };
    if (group.scope == Scope::link) {
      continue;
    }
    const auto members = std::ranges::stable_partition(blames, std::not_fn(in_group));
    const Finding& first = members.front().finding;
    if (std::ranges::any_of(members, [&](const Blame& blame) { return blame.finding.direction != first.direction; })) {
      continue;
    }
    Blame wide = blame_group(group, first.code, first.cause_class, Severity::suspect);
    wide.finding.direction = first.direction;
    for (const Blame& member : members) {
      wide.finding.severity = std::max(wide.finding.severity, member.finding.severity);
      wide.finding.evidence.push_back(inquiry.record.link_id(member.culprits.front()) + ": " +
                                      member.finding.evidence.front());
    }
    blames.erase(members.begin(), members.end());
    blames.push_back(std::move(wide));
  }
}

void file_error_blames(Inquiry& inquiry, std::vector<Blame> blames, std::string_view symptom) {
  join_directions(blames);
  widen_error_blames(inquiry, blames);
  for (Blame& blame : blames) {
    Finding& finding = blame.finding;
    const LinkGroup group{finding.scope, finding.part, blame.links()};
    finding.next_step = hardware_next_step(inquiry, group);
    if (finding.scope != Scope::path) {
      finding.summary =
          fmt::format("{} {} {}", name_group(inquiry.record, group), symptom, when_going(*finding.direction));
      add_alternatives(inquiry, group, finding);
    } else {
      const bool both = finding.direction == Direction::both;
      finding.summary =
          fmt::format("The path {} {} {} {} {}", both ? "between" : "from", inquiry.record.link_id(group.links[0]),
                      both ? "and" : "to", inquiry.record.link_id(group.links[1]), symptom);
      if (inquiry.rail_of(group.links[0]).size() < 3) {
        finding.summary += "; with no third node, the two ends cannot be told apart";
        finding.next_step = "Run again with a third node, which will name the link.";
        inquiry.explain(group.links);
      }
    }
    inquiry.blames.push_back(std::move(blame));
  }
}

}  // namespace

void judge_loss(Inquiry& inquiry) {
  const WideLoss wide(inquiry);
  const ErrorRule rule{[&](const FlowSample& flow) { return wide.beyond_background(flow); },
                       inquiry.limits.loss_per_packet, inquiry.limits.loss_events};
  std::vector<Blame> blames;
  ErrorTrace under_load;
  for (const ErrorTrace& trace : trace_errors(inquiry, rule)) {
    const bool one_bad_sample = !trace.role && trace.outcome == ErrorOutcome::gone_alone;
    if (trace.outcome != ErrorOutcome::confirmed && trace.congested) {
      under_load.total += trace.total;
      under_load.flows.push_back(trace.flows.front());
    } else if (static_cast<double>(trace.total.errors) >= rule.least_errors && !one_bad_sample) {
      blames.push_back(blame_trace(inquiry, trace, FindingCode::lossy, loss_rate_text(trace.total)));
    }
  }
  file_error_blames(inquiry, std::move(blames), "loses packets");
  if (static_cast<double>(under_load.total.errors) >= rule.least_errors) {
    Blame note = blame_loss_under_load("The fabric", Scope::fabric, std::nullopt);
    note.finding.summary = "Flows that show congestion also lose packets; no retest alone did";
    note.finding.evidence.push_back(loss_rate_text(under_load.total));
    add_flow_evidence(inquiry, under_load.flows, note.finding);
    inquiry.blames.push_back(std::move(note));
  }
  inquiry.explain(wide.slowed_links());
}

void judge_corruption(Inquiry& inquiry) {
  const auto count = [](const FlowSample& flow) -> ErrorCount {
    const bool corrupt = flow.failure && flow.failure->cause == FailureCause::corrupt_data;
    return {corrupt ? 1U : 0U, corrupt || !flow.failure ? 1U : 0U};
  };
  std::vector<Blame> blames;
  // Wrong bytes are never noise: even one payload that does not repeat is reported.
  for (const ErrorTrace& trace : trace_errors(inquiry, {count, 0, 3})) {
    blames.push_back(
        blame_trace(inquiry, trace, FindingCode::corrupt_data,
                    fmt::format("{} of {} payloads arrived wrong", trace.total.errors, trace.total.chances)));
  }
  const std::size_t first = inquiry.blames.size();
  file_error_blames(inquiry, std::move(blames), "corrupts data");
  for (Blame& blame : std::span(inquiry.blames).subspan(first)) {
    blame.finding.next_step =
        "Keep the hosts named here out of jobs. Packets carry end-to-end checksums, so look inside the host rather "
        "than at "
        "the cable: the adapter, its PCIe path and memory (EDAC and Xid lines in the kernel log).";
  }
}

}  // namespace fabric_probe
