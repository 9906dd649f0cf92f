#include "diagnosis/model/search.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <queue>
#include <set>

#include "diagnosis/model/fit.hpp"
#include "diagnosis/model/proposals.hpp"

namespace fabric_probe {
namespace {

/// A cause must be a hundred times as likely as another part to be rid of it as a rival.
constexpr double clear_margin_nats = 4.6;

enum class Reach { all_flows, some_flows };

using CauseIndex = std::size_t;
constexpr CauseIndex no_cause = std::numeric_limits<CauseIndex>::max();

class Search {
 public:
  Search(PartGraph& graph, const Evidence& evidence, RailOrder rails)
      : graph_(graph),
        evidence_(evidence),
        harmed_groups_(find_harmed_groups(rails)),
        groups_of_(graph.end_count(),
                   [&](const auto& file) {
                     for (const SetIndex set : harmed_groups_) {
                       for (const EndIndex end : graph.ends_of(set)) {
                         file(end, set);
                       }
                     }
                   }),
        fitter_(evidence, stray_share()),
        claims_(evidence.symptom.samples.size()) {}

  /// Parts that harm every flow go first, since a part that harms only some could explain anything.
  std::vector<Cause> run() {
    add_while_it_pays(parts_with_harmed_ends(), Reach::all_flows);
    if (!evidence_.symptom.lies_in_gpus) {
      add_while_it_pays(hops_with_unexplained_flows(), Reach::some_flows);
      add_while_it_pays(parts_with_unexplained_flows(), Reach::some_flows);
    }
    drop_what_no_longer_pays();
    drop_stretches_within_others();
    std::vector<Cause> causes;
    for (CauseIndex at = 0; at < chosen_.size(); ++at) {
      if (Cause& cause = chosen_[at].cause; !cause.explained.empty()) {
        find_support(at);
        find_rivals(at);
        prefer_routes_to_an_unnamed_switch(at);
        causes.push_back(cause);
      }
    }
    return causes;
  }

 private:
  struct Candidate {
    Part part;
    std::vector<SampleIndex> bad_samples;  // bound its gain cheaply; empty where they are not listed
  };
  struct Chosen {
    Cause cause;
    Reach reach = Reach::all_flows;
  };
  struct Claim {
    CauseIndex cause = 0;
    double surprise_left = 0;
  };

  bool is_harmed_either_way(EndIndex end) const {
    return evidence_.is_harmed(end, FlowRole::sender) || evidence_.is_harmed(end, FlowRole::receiver);
  }

  std::vector<SetIndex> find_harmed_groups(RailOrder rails) {
    std::vector<bool> harmed(graph_.end_count());
    std::vector<bool> judged(graph_.end_count());
    for (EndIndex end = 0; end < harmed.size(); ++end) {
      // A group that is bad only under load has ends that a retest has cleared.
      harmed[end] = std::ranges::any_of(both_roles, [&](FlowRole role) {
        return evidence_.is_harmed(end, role) ||
               evidence_.is_harmed(end, evidence_.state(end, direction_of(role), Load::loaded_only));
      });
      judged[end] = evidence_.state(end, Direction::both).is_judged();
    }
    std::vector<SetIndex> sets;
    const auto is_candidate = [&](const Group& group) {
      return !is_stretch(group.kind) &&
             (group.kind != PartKind::leaf || (!group.name.empty() && !evidence_.symptom.spares_switches)) &&
             is_most(std::ranges::count_if(group.ends, [&](EndIndex end) { return harmed[end]; }),
                     std::ranges::count_if(group.ends, [&](EndIndex end) { return judged[end]; }));
    };
    for (auto set = static_cast<SetIndex>(graph_.end_count()); set < graph_.set_count(); ++set) {
      if (is_candidate(graph_.group(set))) {
        sets.push_back(set);
      }
    }
    for (Group& group : propose_switches(evidence_, evidence_.symptom.spares_switches ? RailOrder() : rails)) {
      sets.push_back(graph_.add_group(std::move(group)));
    }
    return sets;
  }

  double stray_share() const {
    double strays = 0;
    for (LinkIndex link = 0; link < graph_.link_count(); ++link) {
      const bool is_past_tolerance = std::ranges::any_of(both_roles, [&](FlowRole role) {
        return evidence_.state(link, direction_of(role)).steady_harm >= evidence_.symptom.links.one;
      });
      strays += groups_of_[link].empty() && is_past_tolerance ? 1 : 0;
    }
    constexpr double likely_victims = 2;  // of bad partners, until their retests
    return std::max(strays - likely_victims, 0.0) / static_cast<double>(graph_.link_count());
  }

  std::vector<Candidate> parts_with_harmed_ends() const {
    std::vector<Candidate> candidates;
    for (EndIndex end = 0; end < graph_.end_count(); ++end) {
      if (is_harmed_either_way(end)) {
        const auto samples = evidence_.samples_at(end);
        candidates.push_back({graph_.part_of(end), {samples.begin(), samples.end()}});
      }
    }
    for (const SetIndex set : harmed_groups_) {
      candidates.push_back({{graph_.group(set).kind, set}});
    }
    return candidates;
  }

  /// The parts on a route that may harm only some of their flows.
  std::vector<Part> unsteady_parts_of(const Route& route) const {
    std::vector<Part> parts = graph_.stretches_of(route);
    if (parts.empty()) {
      return parts;
    }
    const auto [from, to] = route.ends;
    if (evidence_.is_repeatable()) {  // only a retest tells a link that is bad at times from its routes
      parts.insert(parts.end(), {graph_.part_of(graph_.link_of(from)), graph_.part_of(graph_.link_of(to))});
    }
    if (graph_.share_a_leaf(from, to)) {
      parts.insert(parts.end(), {{PartKind::leaf, graph_.leaf_of(from)}, {PartKind::rail, graph_.rail_of(from)}});
    }
    return parts;
  }

  bool wants_a_route(SampleIndex index) const {
    const Sample& seen = evidence_.sample(index);
    return evidence_.is_gross(seen) && seen.contention != Contention::observed && claims_[index].empty();
  }

  std::vector<Candidate> hops_with_unexplained_flows() const {
    std::vector<Candidate> candidates;
    for (HopIndex hop = 0; hop < graph_.wiring().hops().size(); ++hop) {
      const auto samples = evidence_.hops.samples_across(hop);
      if (std::ranges::any_of(samples, [&](SampleIndex index) { return wants_a_route(index); })) {
        candidates.push_back({graph_.part_of_hop(hop), {samples.begin(), samples.end()}});
      }
    }
    return candidates;
  }

  std::vector<Candidate> parts_with_unexplained_flows() {
    std::map<Part, std::vector<SampleIndex>> crossed;
    for (SampleIndex index = 0; index < claims_.size(); ++index) {
      if (wants_a_route(index)) {
        for (const Part& part : unsteady_parts_of(evidence_.sample(index).route)) {
          crossed[part].push_back(index);
        }
      }
    }
    std::vector<Candidate> candidates;
    for (auto& [part, samples] : crossed) {
      if (part.kind == PartKind::spines && graph_.group(part.set).kind == PartKind::rail &&
          graph_.leaf_of(graph_.ends_of(part.set).front()) == no_set) {
        for (Group& side : propose_divides(evidence_, part.set, unexplained_without(no_cause))) {
          candidates.push_back({{PartKind::divide, graph_.add_group(std::move(side))}});
        }
      }
      // A leaf or rail is nominated by flows within a leaf, but crossed by others too.
      const bool is_complete = is_stretch(part.kind) || is_one_end(part.kind);
      candidates.push_back({part, is_complete ? std::move(samples) : std::vector<SampleIndex>()});
    }
    return candidates;
  }

  double unexplained(SampleIndex index, CauseIndex ignored) const {
    double nats = evidence_.surprise(index);
    for (const Claim& claim : claims_[index]) {
      nats = claim.cause == ignored ? nats : std::min(nats, claim.surprise_left);
    }
    return nats;
  }

  Unexplained unexplained_without(CauseIndex ignored) const {
    return [this, ignored](SampleIndex index) { return unexplained(index, ignored); };
  }

  std::optional<Cause> fit(const Part& part, Reach reach, CauseIndex ignored) const {
    return reach == Reach::all_flows ? fitter_.fit_all_flows(part, unexplained_without(ignored))
                                     : fitter_.fit_some_flows(part, unexplained_without(ignored));
  }

  double gain_bound(const Candidate& candidate) const {
    if (candidate.bad_samples.empty()) {
      return std::numeric_limits<double>::max();
    }
    double nats = -price_of(candidate.part.kind);
    for (const SampleIndex index : candidate.bad_samples) {
      nats += unexplained(index, no_cause);
    }
    return nats;
  }

  /// Gains only fall as causes are added, so a candidate is fitted again only when it comes to the top.
  void add_while_it_pays(const std::vector<Candidate>& candidates, Reach reach) {
    std::priority_queue<std::pair<double, std::size_t>> queue;
    for (std::size_t at = 0; at < candidates.size(); ++at) {
      queue.emplace(gain_bound(candidates[at]), at);
    }
    while (!queue.empty() && queue.top().first > 0) {
      const std::size_t at = queue.top().second;
      queue.pop();
      auto cause = gain_bound(candidates[at]) > 0 ? fit(candidates[at].part, reach, no_cause) : std::nullopt;
      if (!cause || cause->gain_nats() <= 0) {
        continue;
      }
      // It stays in the queue even when chosen, since its other direction may be harmed differently.
      const bool is_best = queue.empty() || cause->gain_nats() >= queue.top().first;
      if (!is_best || reach == Reach::all_flows) {
        queue.emplace(cause->gain_nats(), at);
      }
      if (is_best) {
        chosen_.push_back({std::move(*cause), reach});
        claim(chosen_.size() - 1);
      }
    }
  }

  void claim(CauseIndex at) {
    const Cause& cause = chosen_[at].cause;
    for (const SampleIndex index : cause.explained) {
      const bool is_certain =
          evidence_.sample(index).mirrored || (is_stretch(cause.part.kind) && evidence_.repeats_route(index));
      claims_[index].push_back({at, is_certain ? 0 : -std::log(cause.hit_share)});
    }
  }

  void release(CauseIndex at) {
    for (const SampleIndex index : chosen_[at].cause.explained) {
      std::erase_if(claims_[index], [&](const Claim& claim) { return claim.cause == at; });
    }
  }

  /// A bad stretch harms some of its routes every time, so a narrower one within it is no further cause.
  void drop_stretches_within_others() {
    bool any_dropped = false;
    for (CauseIndex at = 0; at < chosen_.size(); ++at) {
      const Part part = chosen_[at].cause.part;
      const auto lies_within = [&](const Chosen& wider) {
        const Part& other = wider.cause.part;
        return !wider.cause.explained.empty() &&
               (other.kind > part.kind || (other.kind == PartKind::spines &&
                                           graph_.ends_of(other.set).size() > graph_.ends_of(part.set).size())) &&
               std::ranges::all_of(chosen_[at].cause.explained, [&](SampleIndex index) {
                 return evidence_.crosses(evidence_.sample(index), other, wider.cause.direction);
               });
      };
      if (part.kind > PartKind::hop && !chosen_[at].cause.explained.empty() &&
          std::ranges::any_of(chosen_, lies_within)) {
        release(at);
        chosen_[at].cause = {};
        any_dropped = true;
      }
    }
    if (any_dropped) {
      drop_what_no_longer_pays();
    }
  }

  /// An early choice may have been overtaken by later ones, or explain less than it did.
  void drop_what_no_longer_pays() {
    std::vector<CauseIndex> order(chosen_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](CauseIndex at) { return chosen_[at].cause.gain_nats(); });
    for (const CauseIndex at : order) {
      Cause& cause = chosen_[at].cause;
      std::optional<Cause> refitted = cause.explained.empty() ? std::nullopt : fit(cause.part, chosen_[at].reach, at);
      release(at);
      cause = refitted && refitted->gain_nats() > 0 ? std::move(*refitted) : Cause{};
      claim(at);
    }
  }

  void find_support(CauseIndex at) {
    Cause& cause = chosen_[at].cause;
    std::ranges::sort(cause.explained);
    std::ranges::copy_if(cause.explained, std::back_inserter(cause.support), [&](SampleIndex index) {
      return unexplained(index, at) > 0 &&
             (cause.part.kind != PartKind::hop || evidence_.hops.crosses(evidence_.sample(index), cause.part.hop));
    });
  }

  /// No map says that there is such a switch, so it is named only where bad routes cannot explain as much.
  void prefer_routes_to_an_unnamed_switch(CauseIndex at) {
    Cause& cause = chosen_[at].cause;
    const auto spines = std::ranges::find(cause.rivals, PartKind::spines, &Part::kind);
    if (cause.part.kind != PartKind::leaf || !graph_.group(cause.part.set).name.empty() ||
        spines == cause.rivals.end()) {
      return;
    }
    if (auto routes = fit(*spines, Reach::some_flows, at); routes && routes->timing == Timing::at_times) {
      release(at);
      chosen_[at] = {std::move(*routes), Reach::some_flows};
      claim(at);
      find_support(at);
    }
  }

  void find_rivals(CauseIndex at) {
    Cause& cause = chosen_[at].cause;
    if (cause.support.empty()) {
      return;
    }
    const Route& route = evidence_.sample(cause.support.front()).route;
    std::set<std::pair<Part, Reach>> others;
    for (const EndIndex own : route.ends) {
      for (const EndIndex end : {own, graph_.link_of(own)}) {
        others.emplace(graph_.part_of(end), Reach::all_flows);
        for (const SetIndex set : groups_of_[end]) {
          others.emplace(Part{graph_.group(set).kind, set}, Reach::all_flows);
        }
      }
    }
    for (const Part& part : evidence_.symptom.lies_in_gpus ? std::vector<Part>() : unsteady_parts_of(route)) {
      others.emplace(part, Reach::some_flows);
    }
    for (const HopIndex hop : cause.part.kind == PartKind::hop
                                  ? evidence_.hops.hops_of(evidence_.sample(cause.support.front()))
                                  : std::vector<HopIndex>()) {
      others.emplace(graph_.part_of_hop(hop), Reach::some_flows);
    }
    for (const auto& [part, reach] : others) {
      if (part != cause.part && std::ranges::count(cause.rivals, part) == 0 && is_rival(part, reach, at)) {
        cause.rivals.push_back(part);
      }
    }
  }

  bool is_rival(const Part& part, Reach reach, CauseIndex at) const {
    const Cause& cause = chosen_[at].cause;
    const bool crosses_all = std::ranges::all_of(cause.support, [&](SampleIndex index) {
      return evidence_.crosses(evidence_.sample(index), part, Direction::both);
    });
    // A large part that harms only some of its flows pays for all the others, so it cannot come close.
    constexpr std::size_t most_ends_for_each_bad_sample = 16;
    if (!crosses_all || (part.kind != PartKind::hop &&
                         graph_.ends_of(part.set).size() > most_ends_for_each_bad_sample * cause.explained.size())) {
      return false;
    }
    const auto rival = fit(part, reach, at);
    return rival && rival->timing != Timing::under_load && rival->gain_nats() > cause.gain_nats() - clear_margin_nats;
  }

  PartGraph& graph_;
  const Evidence& evidence_;
  std::vector<SetIndex> harmed_groups_;
  IndexLists groups_of_;  // by end: those of the harmed groups that hold it
  Fitter fitter_;
  std::vector<Chosen> chosen_;
  std::vector<std::vector<Claim>> claims_;  // by sample
};

}  // namespace

std::vector<Cause> choose_causes(PartGraph& graph, const Evidence& evidence, RailOrder rails) {
  const auto is_bad = [&](const Sample& seen) { return evidence.is_bad(seen); };
  return std::ranges::any_of(evidence.symptom.samples, is_bad) ? Search(graph, evidence, rails).run()
                                                               : std::vector<Cause>();
}

}  // namespace fabric_probe
