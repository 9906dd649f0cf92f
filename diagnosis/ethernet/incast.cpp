// Several senders to one receiver: what arrives in all, how it is shared, and what is lost.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "diagnosis/ethernet/each_rule.hpp"
#include "diagnosis/phrases.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// Flow control by ingress port gives a sender behind a shared uplink two thirds of an even share, and no less.
constexpr double starved_share = 0.25;
/// Of the loss that the same links show one to one.
constexpr double incast_loss_ratio = 10;

/// A flow that got going and then fell silent was stalled by the others, and counts as 0.
std::optional<Gbps> rate_in_incast(const FlowSample& flow) {
  if (flow.failure && flow.failure->cause == FailureCause::no_answer && flow.failure->stage == FlowStage::bandwidth) {
    return Gbps{};
  }
  return has_rate(flow) ? std::optional(flow.measured.throughput->rate) : std::nullopt;
}

/// The flows of one round to one receiver.
struct Incast {
  std::span<const SpecialFlow> flows;

  LinkIndex receiver() const { return flows.front().sample.plan.receiver.link; }
  static Gbps rate_of_flow(const SpecialFlow& flow) { return *rate_in_incast(flow.sample); }
  Gbps total() const {
    Gbps sum;
    for (const SpecialFlow& flow : flows) {
      sum = sum + rate_of_flow(flow);
    }
    return sum;
  }
  const SpecialFlow& slowest() const { return *std::ranges::min_element(flows, {}, rate_of_flow); }
  Gbps even_share() const { return total() * (1.0 / static_cast<double>(flows.size())); }
  double fairness() const { return total() > Gbps{} ? rate_of_flow(slowest()) / even_share() : 0; }
};

using IncastsByReceiver = std::map<LinkIndex, std::vector<Incast>>;

/// Those in which every sender took part.
IncastsByReceiver incasts_of(const RunRecord& record) {
  IncastsByReceiver incasts;
  const std::vector<SpecialFlow>& flows = record.special_flows;
  for (auto next = flows.begin(); next != flows.end();) {
    const auto first = next;
    next = std::find_if(first, flows.end(), [&](const SpecialFlow& flow) {
      return flow.sample.round != first->sample.round || flow.sample.plan.receiver != first->sample.plan.receiver;
    });
    const auto ran = [](const SpecialFlow& flow) {
      return flow.sample.plan.kind == FlowKind::incast && rate_in_incast(flow.sample);
    };
    if (next - first > 1 && std::all_of(first, next, ran)) {
      incasts[first->sample.plan.receiver.link].push_back({{first, next}});
    }
  }
  return incasts;
}

double loss_share_of(const FlowSample& flow) {
  return static_cast<double>(gaps_reported_to(flow)) /
         static_cast<double>(std::max<std::uint64_t>(flow.measured.packets, 1));
}

/// The links that show one trouble, with an incast that shows it.
using IncastTrouble = std::map<LinkIndex, const Incast*>;

struct IncastWording {
  FindingCode code;
  Severity severity;
  std::string_view statement;
  std::string_view next_step;
};

class IncastJudge {
 public:
  IncastJudge(Inquiry& inquiry, const PortLoads& ports)
      : inquiry_(inquiry), record_(inquiry.record), ports_(ports), incasts_(incasts_of(inquiry.record)) {}

  void run() {
    if (const auto reason = why_nothing_is_judged()) {
      inquiry_.gaps.push_back({"the fabric under incast", *reason});
      return;
    }
    keep_those_of_good_links();
    const IncastTrouble losing = find_loss();
    IncastTrouble collapsing;
    IncastTrouble starving;
    IncastTrouble unmarked;
    for (const auto& [receiver, laps] : incasts_) {
      const auto repeats = [&, &all = laps](bool (IncastJudge::*shows)(const Incast&) const) {
        return std::ranges::all_of(all, [&](const Incast& incast) { return (this->*shows)(incast); });
      };
      if (has_link_in(laps.front(), losing)) {
        continue;  // resends cost goodput
      }
      if (repeats(&IncastJudge::collapses)) {
        collapsing[receiver] = &laps.front();
      } else if (starves_one_sender(laps)) {
        starving[receiver] = &laps.front();
      } else if (repeats(&IncastJudge::is_held_by_pauses_alone)) {
        unmarked[receiver] = &laps.front();
      }
    }
    report(losing, {FindingCode::lossy, Severity::suspect,
                    "packets are lost under incast, on a priority with PFC, and not with one sender",
                    "No cable is at fault. Check that these switch ports have PFC on for the job's priority, and "
                    "enough headroom for their cables."});
    report(collapsing,
           {FindingCode::congested, Severity::suspect, "several senders together deliver much less than one alone",
            "No cable is at fault. Check that the switches mark the job's traffic with ECN well before "
            "their queues are full, and that the adapters react to it."});
    report(starving, {FindingCode::congested, Severity::suspect, "a sender starves under incast",
                      "No cable is at fault. Check that all of these senders use the same priority and congestion "
                      "control: one that ignores ECN takes the others' share."});
    report(unmarked, {FindingCode::congested, Severity::note, "only pause frames hold an incast back, and no ECN",
                      "Unless the fabric is meant to rely on PFC alone, turn on ECN for the job's priority in the "
                      "switches and adapters. Pauses also stop flows to other receivers."});
  }

 private:
  std::optional<std::string> why_nothing_is_judged() const {
    if (incasts_.empty()) {
      return "it takes three working links on a rail, and time for ten more rounds";
    }
    if (record_.port_of(incasts_.begin()->first).software) {
      return "it is measured but not judged on software devices, which have no flow control";
    }
    const bool has_wider_fault = std::ranges::any_of(inquiry_.blames, [](const Blame& blame) {
      return blame.finding.severity != Severity::note && blame.finding.scope >= Scope::path &&
             blame.finding.cause_class != CauseClass::config;
    });
    return has_wider_fault ? std::optional<std::string>("it is not judged beside a fault between the hosts")
                           : std::nullopt;
  }

  template <typename Links>
  static bool has_link_in(const Incast& incast, const Links& links) {
    return links.contains(incast.receiver()) || std::ranges::any_of(incast.flows, [&](const SpecialFlow& flow) {
             return links.contains(flow.sample.plan.sender.link);
           });
  }

  void keep_those_of_good_links() {
    std::set<LinkIndex> troubled;
    for (const Blame& blame : inquiry_.blames) {
      if (blame.finding.severity != Severity::note && !blame.is_measured_in_gpus) {
        troubled.insert(blame.links().begin(), blame.links().end());
      }
    }
    for (const LinkIndex link : inquiry_.probed) {
      if (inquiry_.set_aside[link] || inquiry_.uncleared[link] || !inquiry_.is_reachable(link)) {
        troubled.insert(link);
      }
    }
    const std::size_t left_out = std::erase_if(
        incasts_, [&](const auto& entry) { return entry.second.size() < 2 || has_link_in(entry.second[0], troubled); });
    if (left_out > 0) {
      inquiry_.gaps.push_back(
          {"incast to " + count_of(left_out, "link"), "it ran only once, or one of its links has another finding"});
    }
  }

  bool is_lossless(LinkIndex link) const { return !ports_.empty() && ports_[link].sends_lossless().value_or(false); }

  /// The lower quartile, since flows that collide on an uplink lose packets for the same reason as an incast.
  double usual_loss_of(LinkIndex link) {
    const auto [known, is_new] = usual_loss_.try_emplace(link, 0);
    if (is_new) {
      std::vector<double> shares;
      for (const FlowIndex index : inquiry_.flows_of[link]) {
        if (has_rate(inquiry_.flow(index)) && is_comparable(inquiry_.flow(index))) {
          shares.push_back(loss_share_of(inquiry_.flow(index)));
        }
      }
      known->second = shares.empty() ? 0 : quantile(std::move(shares), 0.25);
    }
    return known->second;
  }

  bool loses(const FlowSample& flow) {
    const double share = loss_share_of(flow);
    return static_cast<double>(gaps_reported_to(flow)) >= inquiry_.limits.loss_events && !met_damage(flow) &&
           share >= inquiry_.limits.loss_per_packet &&
           share >= incast_loss_ratio *
                        std::max(usual_loss_of(flow.plan.sender.link), usual_loss_of(flow.plan.receiver.link));
  }

  /// A switch drops either what enters by a port that it does not pause, or what waits for one port.
  IncastTrouble find_loss() {
    struct Tally {
      std::size_t flows = 0;
      std::size_t lossy = 0;
      const Incast* example = nullptr;
    };
    std::map<std::pair<LinkIndex, FlowRole>, Tally> tallies;
    for (const auto& [receiver, laps] : incasts_) {
      for (const Incast& incast : laps) {
        for (const SpecialFlow& flow : incast.flows) {
          if (!is_lossless(receiver) || !is_lossless(flow.sample.plan.sender.link)) {
            continue;
          }
          const bool is_lossy = loses(flow.sample);
          for (const FlowRole role : both_roles) {
            Tally& tally = tallies[{end_of(flow.sample.plan, role).link, role}];
            ++tally.flows;
            tally.lossy += is_lossy ? 1 : 0;
            tally.example = is_lossy ? &incast : tally.example;
          }
        }
      }
    }
    IncastTrouble losing;
    for (const auto& [end, tally] : tallies) {
      if (tally.lossy >= 3 && 4 * tally.lossy >= 3 * tally.flows) {
        losing[end.first] = tally.example;
      }
    }
    return losing;
  }

  /// The best that any of its senders delivered to the receiver alone, with the other rails as loaded.
  Gbps one_to_one_rate(const Incast& incast) const {
    Gbps best;
    for (const FlowIndex index : inquiry_.flows_of[incast.receiver()]) {
      const FlowSample& plain = inquiry_.flow(index);
      const auto is_its_sender = [&](const SpecialFlow& flow) { return flow.sample.plan.sender == plain.plan.sender; };
      if (has_rate(plain) && is_comparable(plain) && !is_retest(plain) && !plain.plan.uses_gpu() &&
          std::ranges::any_of(incast.flows, is_its_sender)) {
        best = std::max(best, plain.measured.throughput->rate);
      }
    }
    return best;
  }

  bool collapses(const Incast& incast) const {
    return incast.total() < one_to_one_rate(incast) * inquiry_.limits.incast_share;
  }

  /// The same one each time. A sender with a slower port may not reach an even share even alone.
  bool starves_one_sender(std::span<const Incast> laps) const {
    std::map<LinkIndex, std::size_t> laps_starved;
    for (const Incast& incast : laps) {
      for (const SpecialFlow& flow : incast.flows) {
        const LinkIndex sender = flow.sample.plan.sender.link;
        const Gbps due = std::min(incast.even_share(), record_.port_of(sender).rate.value_or(incast.even_share()));
        if (Incast::rate_of_flow(flow) < due * starved_share && ++laps_starved[sender] == laps.size()) {
          return true;
        }
      }
    }
    return false;
  }

  bool is_held_by_pauses_alone(const Incast& incast) const {
    constexpr double least_paused_share = 0.25;  // two senders are each paused for half of the time
    return std::ranges::all_of(incast.flows, [&](const SpecialFlow& flow) {
      const Micros paused{
          static_cast<double>(largest_count(flow.sender.counts, EthernetEvent::pause_us_received).count)};
      // Only mlx5 is known to count CNPs in a way that we read.
      return record_.port_of(flow.sample.plan.sender.link).family == DriverFamily::mlx5 &&
             flow.sample.sender_counters && counter_total(*flow.sample.sender_counters, CounterKind::congestion) == 0 &&
             paused >= flow.sample.measured.active * least_paused_share;
    });
  }

  std::vector<std::string> evidence_of(const Incast& incast) const {
    const Gbps alone = one_to_one_rate(incast);
    std::vector<std::string> lines{fmt::format(
        "{} senders delivered {} to {}{}; the repeat was alike", incast.flows.size(), to_text(incast.total()),
        record_.link_id(incast.receiver()), alone > Gbps{} ? ", where one alone delivers " + to_text(alone) : "")};
    for (const SpecialFlow& flow : incast.flows) {
      const std::string pauses = describe_pauses_and_discards(flow.sender.counts);
      lines.push_back(fmt::format("{}: {}, {} lost{}{}", record_.link_id(flow.sample.plan.sender.link),
                                  flow.sample.failure ? "stalled" : to_text(Incast::rate_of_flow(flow)),
                                  count_of(gaps_reported_to(flow.sample), "packet"), pauses.empty() ? "" : "; ",
                                  pauses));
    }
    return lines;
  }

  /// The cause is in a switch or a setting, so a host's link is never the culprit.
  void report(const IncastTrouble& trouble, const IncastWording& wording) {
    if (trouble.empty()) {
      return;
    }
    std::vector<LinkIndex> links;
    std::ranges::transform(trouble, std::back_inserter(links), &IncastTrouble::value_type::first);
    std::set<LinkIndex> judged(links.begin(), links.end());
    std::ranges::transform(incasts_, std::inserter(judged, judged.end()), &IncastsByReceiver::value_type::first);
    std::vector<LinkGroup> places;
    LinkGroup scattered{.scope = Scope::path};
    for (LinkGroup& group : group_by_place(record_, links, std::vector(judged.begin(), judged.end()))) {
      if (group.wider_than_a_host()) {
        places.push_back(std::move(group));
      } else {
        scattered.links.insert(scattered.links.end(), group.links.begin(), group.links.end());
      }
    }
    if (!scattered.links.empty()) {
      places.push_back(std::move(scattered));
    }
    for (const LinkGroup& group : places) {
      const std::string subject =
          group.scope == Scope::path ? fmt::format("at the switch {} of {}", group.links.size() == 1 ? "port" : "ports",
                                                   name_links(record_, group.links))
                                     : "in " + name_group(record_, group);
      inquiry_.blames.push_back({.finding = {.code = wording.code,
                                             .scope = group.scope,
                                             .cause_class = CauseClass::config,
                                             .severity = wording.severity,
                                             .part = group.part,
                                             .summary = fmt::format("{}, {}", subject, wording.statement),
                                             .evidence = evidence_of(*trouble.at(group.links.front())),
                                             .next_step = std::string(wording.next_step)},
                                 .affected = group.links});
    }
  }

  Inquiry& inquiry_;
  const RunRecord& record_;
  const PortLoads& ports_;
  IncastsByReceiver incasts_;
  std::map<LinkIndex, double> usual_loss_;
};

}  // namespace

void judge_incast(Inquiry& inquiry, const PortLoads& ports) {
  const RunRecord& record = inquiry.record;
  const auto is_ethernet = [&](LinkIndex link) { return record.port_of(link).link_layer == LinkLayer::ethernet; };
  if (record.header.settings.profile == Profile::nightly && std::ranges::any_of(inquiry.probed, is_ethernet)) {
    IncastJudge(inquiry, ports).run();
  }
}

void add_incast_figures(const RunRecord& record, std::span<LinkResult> rows) {
  for (const auto& [receiver, laps] : incasts_of(record)) {
    const Incast& best = *std::ranges::max_element(laps, {}, &Incast::total);
    rows[receiver].incast_rx = best.total();
    rows[receiver].incast_fairness = best.fairness();
  }
}

}  // namespace fabric_probe
