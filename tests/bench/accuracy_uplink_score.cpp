#include "tests/bench/accuracy_uplink_score.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "support/statistics.hpp"
#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe::bench {
namespace {

/// All that may rightly be said of the port at which a leg ends.
struct TrueEnd {
  SwitchLinkEnd end;
  std::vector<std::string> addresses_of_its_switch;
  std::string trace_answer;  // empty where no answer tells this port from others
};

TrueEnd true_end(const Layout& layout, sim::Leg leg) {
  const sim::Wiring wiring(layout);
  const SwitchLink link = wiring.link_of(leg.cable);
  const sim::SwitchId at = leg.upward ? wiring.upper_of(leg.cable) : leg.cable.lower;
  TrueEnd truth{leg.upward ? link.other_end : link.one_end, {wiring.loopback_address(at)}};
  if (wiring.is_leaf(at)) {
    truth.addresses_of_its_switch.push_back(wiring.gateway_address(at));
  }
  if (!layout.routers.unnumbered || layout.routers.name_ports) {
    truth.trace_answer =
        (layout.routers.unnumbered ? wiring.loopback_address(at) : truth.end.address) + truth.end.place.port_name;
  }
  return truth;
}

bool may_be(const SwitchLinkEnd& said, const TrueEnd& truth) {
  const SwitchPort& place = truth.end.place;
  return (said.place.switch_name.empty() || said.place.switch_name == place.switch_name) &&
         (!said.place.port || said.place.port == place.port) &&
         (said.place.port_name.empty() || said.place.port_name == place.port_name) &&
         (said.address.empty() || said.address == truth.end.address ||
          std::ranges::count(truth.addresses_of_its_switch, said.address) > 0);
}

bool gives_the_port(const SwitchLinkEnd& said, const TrueEnd& truth) {
  return said.place.port || !said.place.port_name.empty() ||
         (!said.address.empty() && said.address == truth.end.address);
}

/// By its name, or by any of its addresses.
std::optional<sim::SwitchId> switch_called(const sim::Wiring& wiring, const std::string& text) {
  for (sim::SwitchId id = 0; id < wiring.switch_count(); ++id) {
    if (text == wiring.name_of(id) || text == wiring.loopback_address(id) ||
        (wiring.is_leaf(id) && text == wiring.gateway_address(id))) {
      return id;
    }
    for (int number = 0; id < wiring.lower_switch_count() && number < wiring.uplink_count(id); ++number) {
      for (const bool upward : {false, true}) {
        if (text == wiring.address_at_end({{id, number}, upward})) {
          return upward ? wiring.upper_of({id, number}) : id;
        }
      }
    }
  }
  return std::nullopt;
}

class UplinkTruth {
 public:
  explicit UplinkTruth(const UplinkCase& labelled)
      : labelled_(labelled),
        from_(true_end(labelled.layout, {labelled.cable, labelled.direction == Direction::rx})),
        to_(true_end(labelled.layout, {labelled.cable, labelled.direction != Direction::rx})) {}

  bool is_named_by(const Finding& finding) const {
    const auto runs = [&](const TrueEnd& from, const TrueEnd& to) {
      return may_be(finding.ends[0], from) && may_be(finding.ends[1], to) && gives_the_port(finding.ends[1], to);
    };
    const bool both = labelled_.direction == Direction::both;
    return finding.scope == Scope::switch_link && finding.code == labelled_.code && finding.candidates.empty() &&
           finding.ends.size() == 2 && finding.direction == (both ? Direction::both : Direction::tx) &&
           (runs(from_, to_) || (both && runs(to_, from_)));
  }

  bool is_ruled_out_by(const Finding& finding, const RunResult& result) const {
    if (!finding.candidates.empty()) {
      return std::ranges::all_of(finding.candidates, [&](const std::string& id) {
        const auto cable =
            std::ranges::find_if(result.switch_links, [&](const SwitchLinkResult& each) { return each.link.id == id; });
        return cable != result.switch_links.end() && !may_join(cable->link.one_end, cable->link.other_end);
      });
    }
    if (finding.scope == Scope::switch_link && finding.ends.size() == 2) {
      return !may_join(finding.ends[0], finding.ends[1]);
    }
    const sim::Wiring wiring(labelled_.layout);
    const auto named =
        finding.scope == Scope::network_switch && finding.part ? switch_called(wiring, *finding.part) : std::nullopt;
    const sim::SwitchId lower = labelled_.cable.lower;
    // A cable to the core lies above every leaf of its pod.
    const auto is_below = [&](sim::SwitchId leaf) {
      for (int uplink = 0; wiring.is_leaf(leaf) && uplink < wiring.uplink_count(leaf); ++uplink) {
        if (wiring.upper_of({leaf, uplink}) == lower) {
          return true;
        }
      }
      return false;
    };
    return named && named != lower && named != wiring.upper_of(labelled_.cable) && !is_below(*named);
  }

  bool answers_as(const std::string& answer) const {
    return answer == to_.trace_answer || (labelled_.direction == Direction::both && answer == from_.trace_answer);
  }

 private:
  bool may_join(const SwitchLinkEnd& one, const SwitchLinkEnd& other) const {
    return (may_be(one, from_) && may_be(other, to_)) || (may_be(one, to_) && may_be(other, from_));
  }

  const UplinkCase& labelled_;
  TrueEnd from_;
  TrueEnd to_;
};

/// The vote is even told which symptom to look for.
std::vector<const FlowSample*> flows_that_show(FindingCode code, const RunRecord& record) {
  std::vector<double> rates;
  for (const FlowSample& flow : record.flows) {
    rates.push_back(flow.measured.throughput ? flow.measured.throughput->rate.value : 0);
  }
  const double usual_rate = median(rates);
  std::vector<const FlowSample*> bad;
  for (std::size_t index = 0; index < rates.size(); ++index) {
    const FlowSample& flow = record.flows[index];
    const auto gaps = static_cast<double>(
        flow.sender_counters ? counter_total(*flow.sender_counters, CounterKind::sequence_error) : 0);
    if (code == FindingCode::unreachable ? flow.failure.has_value()
        : code == FindingCode::slow      ? rates[index] < 0.9 * usual_rate
                                         : gaps > 2e-5 * static_cast<double>(flow.measured.packets)) {
      bad.push_back(&flow);
    }
  }
  return bad;
}

/// Each bad flow shares one vote among the hops of its traced routes, and the hop with the most is blamed.
bool vote_finds(const UplinkTruth& truth, FindingCode code, const RunRecord& record) {
  std::map<std::tuple<LinkIndex, LinkIndex, std::uint32_t>, const Trace*> traces;
  for (const TracedRoute& route : record.routes) {
    traces[{route.sender, route.receiver, route.flow_label}] = &route.trace;
  }
  std::map<std::string, double> votes;
  for (const FlowSample* flow : flows_that_show(code, record)) {
    const FlowPlan& plan = flow->plan;
    std::vector<std::string> hops;
    for (int queue_pair = 0; queue_pair < (plan.one_route ? 1 : record.header.settings.queue_pairs); ++queue_pair) {
      const auto traced = traces.find({plan.sender.link, plan.receiver.link, plan.flow_label + queue_pair});
      for (std::size_t at = 1; traced != traces.end() && at < traced->second->hops.size(); ++at) {
        if (const RouteHop& hop = traced->second->hops[at]; hop.answered()) {
          hops.push_back(hop.address + hop.port_name);
        }
      }
    }
    for (const std::string& hop : hops) {
      votes[hop] += 1 / static_cast<double>(hops.size());
    }
  }
  double for_the_truth = 0;
  double for_a_rival = 0;
  for (const auto& [hop, count] : votes) {
    double& best = truth.answers_as(hop) ? for_the_truth : for_a_rival;
    best = std::max(best, count);
  }
  return for_the_truth > for_a_rival + 1e-9;
}

}  // namespace

UplinkGrade grade_uplink_run(const UplinkCase& labelled, const JudgedRun& run) {
  const UplinkTruth truth(labelled);
  UplinkGrade grade{.elapsed = run.result.elapsed.value_or(Seconds{0}),
                    .answer = labelled.scenario + "\n" + describe_findings(run.result) + "\n"};
  std::vector<const Finding*> findings;
  for (const Finding& finding : run.result.findings) {
    if (finding.severity != Severity::note) {
      findings.push_back(&finding);
      grade.wrong_part |= truth.is_ruled_out_by(finding, run.result);
      grade.blames_a_host |= !finding.hosts.empty() || finding.scope < Scope::path;
    }
  }
  grade.noticed = !findings.empty();
  grade.named = findings.size() == 1 && truth.is_named_by(*findings.front());
  grade.confirmed = grade.named && findings.front()->severity == Severity::fault;
  if (labelled.layout.link_layer == LinkLayer::ethernet) {
    grade.voted = vote_finds(truth, labelled.code, run.record);
  }
  return grade;
}

}  // namespace fabric_probe::bench
