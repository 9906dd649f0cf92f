#include "runner/coordinator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "diagnosis/diagnose.hpp"
#include "runner/round_runner.hpp"
#include "runner/run/switch_watch.hpp"
#include "runner/schedule/packing.hpp"
#include "runner/schedule/schedule.hpp"
#include "runner/schedule/screening.hpp"
#include "support/input.hpp"
#include "support/text.hpp"
#include "topology/maps/switch_links.hpp"
#include "topology/rails.hpp"

namespace fabric_probe {
namespace {

/// Diagnosis looks again after this many rounds of retests, since early results make later ones needless.
constexpr std::size_t retest_rounds_per_wave = 8;
constexpr std::size_t most_retest_waves = 12;
constexpr std::size_t most_searches_for_routes = 4;
/// Routers answer within milliseconds, or else a second later, when their rate limit allows.
constexpr Seconds quick_trace_limit{0.4};
constexpr Seconds patient_trace_limit{1.3};

void check_asked_links(const RunRecord& record) {
  const std::vector<std::string>& asked = record.header.settings.only_links;
  std::set<std::string> unknown(asked.begin(), asked.end());
  for (LinkIndex link = 0; link < record.links.size() && !unknown.empty(); ++link) {
    unknown.erase(record.link_id(link));
  }
  std::erase_if(unknown, [&](const std::string& id) { return names_a_switch_link(record, id); });
  for (const std::string& id : unknown) {
    const std::string_view host = split(id, ':').front();
    const auto is_host = [&](const LostNode& lost) { return record.nodes[lost.node].host == host; };
    if (std::ranges::any_of(record.lost_nodes, is_host) || record.links.empty()) {
      continue;  // the report says why it could not be tested
    }
    std::vector<std::string> near;
    for (LinkIndex link = 0; link < record.links.size(); ++link) {
      if (record.node_of(link).host == host) {
        near.push_back(record.link_id(link));
      }
    }
    throw InputError("--link", fmt::format("this job has no link '{}'; {}", id,
                                           near.empty() ? "links are named like " + record.link_id(0)
                                                        : "that host has " + list_some(near, 8)));
  }
}

void discover_links(RoundRunner& runner, RunRecord& record, const FabricMap& map) {
  runner.discover();
  record.links = match_rails(record.nodes, map);
  record.switch_links = switch_links_of_job(map, record.links);
}

class Probe {
 public:
  Probe(Cluster& cluster, RunRecord& record, const ProgressListener& listener)
      : cluster_(cluster), record_(record), listener_(listener), runner_(cluster, record) {}

  void run(const FabricMap& map) {
    tell("discovering");
    discover_links(runner_, record_, map);
    StartUpTimes start_up{.discovery = cluster_.now()};
    for (const NodeInventory& node : record_.nodes) {
      start_up.adapters = std::max(start_up.adapters, node.opening_adapters);
      start_up.gpus = std::max(start_up.gpus, node.opening_gpus);
    }
    SwitchWatch switches(cluster_, record_);
    const Seconds for_switches = switches.open();  // before the check, since --link may name a cable that it finds
    if (!runner_.stopped()) {
      check_asked_links(record_);
    }
    const Seconds before_snapshot = cluster_.now();
    runner_.take_snapshots(Moment::start);
    start_up.counters = cluster_.now() - before_snapshot;
    // The closing snapshot takes as long as the opening one, and must still fit.
    const Seconds limit = record_.header.settings.deadline - for_switches - 2 * *start_up.counters;

    const Layout layout(record_);
    Schedule schedule = make_schedule(record_, layout, screening_duration(record_, layout));
    make_room_for(schedule);
    const bool surveyed = survey(layout, schedule, limit);
    RoutePlanner routes(record_, layout);
    if (surveyed) {
      cross_switch_links(layout, routes, limit);
      std::vector<Round> over_idle_cables = switches.further_rounds();
      progress_.rounds_planned += over_idle_cables.size();
      run_rounds(std::move(over_idle_cables), "probing", (cluster_.now() + limit) / 2);
      // What the survey found is settled before any optional round can use up the time.
      retest(layout, routes, limit);
    }
    if (surveyed && !schedule.optional.empty()) {
      progress_.rounds_planned = progress_.rounds_done + schedule.optional.size();
      run_rounds(std::move(schedule.optional), "probing",
                 std::min(limit, optional_rounds_budget(record_.header.settings)));
      retest(layout, routes, limit);
    }
    progress_.rounds_planned = progress_.rounds_done;
    tell("closing");
    // What was measured stands even if the closing snapshot misses the deadline.
    const Ending ending = runner_.stopped().value_or(surveyed ? Ending::completed : Ending::out_of_time);
    runner_.take_snapshots(Moment::end, runner_.stopped() ? std::vector<LinkIndex>() : look_again(routes).links);
    switches.close();
    record_.end = {ending, cluster_.now(), start_up};
    tell("closing");
  }

 private:
  void tell(std::string_view activity) {
    progress_.activity = activity;
    if (listener_) {
      listener_(record_, progress_);
    }
  }

  /// Growing a million samples by doubling would briefly need their memory three times over.
  void make_room_for(const Schedule& schedule) {
    std::size_t flows = 0;
    for (const auto* rounds : {&schedule.required, &schedule.optional}) {
      for (const Round& round : *rounds) {
        flows += round.size();
      }
    }
    record_.flows.reserve(flows + flows / 8);
  }

  /// False where time ran out or the run was stopped first.
  bool run_rounds(std::vector<Round> rounds, std::string_view activity, Seconds limit) {
    tell(activity);
    return runner_.run(std::move(rounds), limit, [&] {
      ++progress_.rounds_done;
      tell(activity);
    });
  }

  /// Where short flows prove too noisy, it begins again with full ones, if they fit in half of the time that is left.
  bool survey(const Layout& layout, Schedule& schedule, Seconds limit) {
    std::vector<Round> rounds = std::move(schedule.required);
    progress_.rounds_planned = rounds.size() + schedule.optional.size();
    const Seconds full = record_.header.settings.flow_duration;
    if (!rounds.empty() && rounds.front().front().duration < full) {
      const auto rest = rounds.begin() + std::min<std::ptrdiff_t>(std::ssize(rounds), rounds_to_measure_noise);
      if (!run_rounds({std::move_iterator(rounds.begin()), std::move_iterator(rest)}, "probing", limit)) {
        return false;
      }
      rounds.erase(rounds.begin(), rest);
      if (is_too_noisy_to_screen(record_)) {
        std::vector<Round> longer = make_schedule(record_, layout, full).required;
        if (2 * expected_time(longer) < limit - cluster_.now()) {
          rounds = std::move(longer);
          progress_.rounds_planned = progress_.rounds_done + rounds.size();
        }
      }
    }
    return run_rounds(std::move(rounds), "probing", limit);
  }

  OpenQuestions judge() {
    cluster_.note_diagnosis(record_.flows.size() + record_.routes.size());
    return open_questions(record_);
  }

  /// Half of the time that is left is kept for retests.
  void cross_switch_links(const Layout& layout, RoutePlanner& routes, Seconds limit) {
    limit = (cluster_.now() + limit) / 2;
    runner_.trace(routes.first_traces(), quick_trace_limit);
    const auto is_routed = [](const TracedRoute& route) { return route.trace.hops.size() > 1; };
    if (!routes.can_pin_routes() && std::ranges::any_of(record_.routes, is_routed)) {
      std::vector<Round> rounds = make_far_rounds(record_, layout);
      progress_.rounds_planned += rounds.size();
      run_rounds(std::move(rounds), "probing", limit);
    }
    for (std::size_t done = 0; done < routes.most_rounds() && routes.can_pin_routes(); ++done) {
      runner_.trace(routes.more_traces(), quick_trace_limit);
      Round flows = routes.next_round();
      if (flows.empty()) {
        return;
      }
      std::vector<Round> turns = take_turns(record_, std::move(flows));
      progress_.rounds_planned += turns.size();
      if (!run_rounds(std::move(turns), "probing", limit)) {
        return;
      }
    }
  }

  /// Judges the record only if it has gained flows or lost nodes, since that takes seconds on a large cluster.
  const OpenQuestions& look_again(RoutePlanner& routes) {
    const std::size_t size = record_.flows.size() + record_.special_flows.size() + record_.lost_nodes.size();
    if (std::exchange(size_when_judged_, size) != size) {
      if (routes.can_pin_routes()) {
        runner_.trace(routes.traces_of_doubtful_flows(), patient_trace_limit);
      }
      questions_ = judge();
      if (!questions_.pairs_to_trace.empty() && routes.can_pin_routes() &&
          searches_for_routes_++ < most_searches_for_routes) {
        runner_.trace(routes.traces_between(questions_.pairs_to_trace), patient_trace_limit);
        questions_ = judge();
      }
    }
    return questions_;
  }

  void retest(const Layout& layout, RoutePlanner& routes, Seconds limit) {
    for (std::size_t wave = 0; wave < most_retest_waves && !runner_.stopped(); ++wave) {
      std::vector<Round> rounds = pack_quietly(record_, layout, look_again(routes).retests, retest_rounds_per_wave);
      std::size_t number = record_.flows.size() + record_.special_flows.size();
      for (Round& round : rounds) {
        for (FlowPlan& flow : round) {
          if (flow.flow_label == 0) {
            flow.flow_label = flow_label_for(record_.header.settings, number++, flow.sender.link);
          }
        }
      }
      progress_.rounds_planned = progress_.rounds_done + rounds.size();
      if (rounds.empty() || !run_rounds(std::move(rounds), "retesting", limit)) {
        return;
      }
    }
  }

  Cluster& cluster_;
  RunRecord& record_;
  const ProgressListener& listener_;
  RoundRunner runner_;
  Progress progress_;
  OpenQuestions questions_;
  std::size_t searches_for_routes_ = 0;
  std::optional<std::size_t> size_when_judged_;
};

}  // namespace

RunRecord run_probe(Cluster& cluster, RunHeader header, const FabricMap& map, const ProgressListener& listener) {
  RunRecord record{.header = std::move(header)};
  Probe(cluster, record, listener).run(map);
  return record;
}

ProbePlan plan_probe(Cluster& cluster, RunHeader header, const FabricMap& map) {
  ProbePlan plan{.record = {.header = std::move(header)}};
  RoundRunner runner(cluster, plan.record);
  discover_links(runner, plan.record, map);
  if (!runner.stopped()) {
    check_asked_links(plan.record);
  }
  const Layout layout(plan.record);
  Schedule schedule = make_schedule(plan.record, layout, screening_duration(plan.record, layout));
  plan.rounds = std::move(schedule.required);
  std::ranges::move(schedule.optional, std::back_inserter(plan.rounds));
  return plan;
}

}  // namespace fabric_probe
