#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "diagnosis/rates/stages.hpp"
#include "diagnosis/wording.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_pair_retests = 5;
constexpr std::size_t most_clean_pairs = 12;
constexpr std::size_t most_colliding_pairs = 4;
/// A collision can hide a bad path in both directions, and only a nightly run has the time to look under it.
constexpr std::size_t most_colliding_pairs_nightly = 128;

using LeafPair = std::pair<std::uint32_t, std::uint32_t>;

struct BadShare {
  std::size_t flows = 0;
  std::size_t bad = 0;

  /// Collisions spare some flows; a bad switch path spares none.
  std::size_t unbroken_run() const { return bad == flows ? bad : 0; }
};

enum class Alone { passes, fails, unknown };

class PathSearch {
 public:
  PathSearch(Inquiry& inquiry, const RateTable& table, const SlowSearch& search)
      : inquiry_(inquiry), table_(table), search_(search), by_leaf_(inquiry.layout.leaf_count) {}

  std::optional<double> run() {
    const auto loaded_share = collect_bad_flows();
    std::vector<Blame> blames;
    for (const Observation* seen : pick_sample()) {
      const std::size_t before = blames.size();
      judge(*seen, blames);
      if (const Observation* back = bad_reverse(*seen); back != nullptr && blames.size() > before) {
        judge(*back, blames);
      }
    }
    join_directions(blames);
    join_unmapped_pairs(blames);
    file_paths(std::move(blames));
    note_congestion(loaded_share);
    return loaded_share;
  }

 private:
  static LinkIndex sender_of(const Observation& seen) { return seen.sender / 2; }
  static LinkIndex receiver_of(const Observation& seen) { return seen.receiver / 2; }
  bool crosses_leaves(const Observation& seen) const {
    return inquiry_.layout.on_different_leaves(sender_of(seen), receiver_of(seen));
  }
  LeafPair leaves_of(const Observation& seen) const {
    return std::minmax(*inquiry_.layout.leaf[sender_of(seen)], *inquiry_.layout.leaf[receiver_of(seen)]);
  }
  bool may_have_collided(const Observation& seen) const {
    return crosses_leaves(seen) || shows_congestion(inquiry_.flow(seen.flow));
  }

  bool is_unproven(const Observation& seen) const {
    return table_.state[seen.sender] == SideState::unproven || table_.state[seen.receiver] == SideState::unproven;
  }

  /// Where one of the two links may itself be the cause, the finer tolerance for links applies.
  double tolerance_of(const Observation& seen) const {
    return is_unproven(seen) ? std::max(table_.tolerance, inquiry_.limits.confirm_sigmas * table_.standard_error(3))
                             : search_.flow_tolerance(sender_of(seen));
  }

  bool is_bad(const Observation& seen) const {
    const double deficit = 1 - table_.share_of_expected(seen);
    return deficit >= table_.tolerance && deficit >= tolerance_of(seen);
  }

  std::optional<double> collect_bad_flows() {
    double share_sum = 0;
    std::size_t flows = 0;
    for (const Observation& seen : table_.observations) {
      if (seen.alone || table_.state[seen.sender] == SideState::blamed ||
          table_.state[seen.receiver] == SideState::blamed || inquiry_.explained[sender_of(seen)] ||
          inquiry_.explained[receiver_of(seen)]) {
        continue;
      }
      const bool bad = is_bad(seen);
      share_sum += table_.share_of_expected(seen) *
                   std::min(search_.load_factor(seen.sender), search_.load_factor(seen.receiver));
      ++flows;
      if (bad) {
        bad_.push_back(&seen);
      }
      if (crosses_leaves(seen)) {
        const LeafPair leaves = leaves_of(seen);
        for (BadShare* share : {&by_leaf_[leaves.first], &by_leaf_[leaves.second], &by_leaf_pair_[leaves]}) {
          ++share->flows;
          share->bad += bad ? 1 : 0;
        }
      }
    }
    compared_flows_ = flows;
    return flows == 0 ? std::nullopt : std::optional(std::min(1.0, share_sum / static_cast<double>(flows)));
  }

  const Observation* bad_reverse(const Observation& seen) const {
    for (const std::uint32_t index : table_.observations_of(side_of(receiver_of(seen), FlowRole::sender))) {
      if (const Observation& back = table_.observations[index];
          !back.alone && receiver_of(back) == sender_of(seen) && is_bad(back)) {
        return &back;
      }
    }
    return nullptr;
  }

  /// The flows least likely to be mere collisions. It depends only on the survey, so each wave of retests sees the
  /// same.
  std::vector<const Observation*> pick_sample() const {
    using Rank = std::tuple<bool, std::size_t, bool, double>;
    std::vector<std::pair<Rank, const Observation*>> ranked;
    ranked.reserve(bad_.size());
    for (const Observation* seen : bad_) {
      std::size_t run = 0;
      if (crosses_leaves(*seen)) {
        const LeafPair leaves = leaves_of(*seen);
        run = std::max({by_leaf_[leaves.first].unbroken_run(), by_leaf_[leaves.second].unbroken_run(),
                        by_leaf_pair_.at(leaves).unbroken_run()});
      }
      const bool collides = shows_congestion(inquiry_.flow(seen->flow)) &&
                            !inquiry_.layout.same_leaf(sender_of(*seen), receiver_of(*seen));
      ranked.emplace_back(Rank{!collides, run, bad_reverse(*seen) != nullptr, -seen->rate.value}, seen);
    }
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.first; });
    std::vector<const Observation*> sample;
    std::set<std::pair<LinkIndex, LinkIndex>> pairs;
    std::map<LeafPair, int> taken_between;
    std::size_t clean = 0;
    std::size_t colliding = 0;
    const bool nightly = inquiry_.record.header.settings.profile == Profile::nightly;
    for (const auto& [rank, seen] : ranked) {
      const bool is_clean = std::get<0>(rank);
      if ((is_clean ? clean >= most_clean_pairs
                    : colliding >= (nightly ? most_colliding_pairs_nightly : most_colliding_pairs)) ||
          !pairs.insert(std::minmax(sender_of(*seen), receiver_of(*seen))).second ||
          (crosses_leaves(*seen) && (is_clean || !nightly) &&
           taken_between[leaves_of(*seen)]++ >= (is_clean ? 2 : 1))) {
        continue;
      }
      ++(is_clean ? clean : colliding);
      sample.push_back(seen);
    }
    return sample;
  }

  /// Asks for one retest at a time, until one passes or at least `needed` have failed by more than their own scatter.
  Alone run_alone(const FlowPlan& plan, std::size_t needed, std::vector<FlowIndex>& evidence) {
    const bool label_matters =
        plan.flow_label != 0 && inquiry_.record.port_of(plan.sender.link).link_layer == LinkLayer::ethernet;
    std::vector<double> shares;
    for (const std::uint32_t index : table_.observations_of(side_of(plan.sender.link, FlowRole::sender))) {
      const Observation& seen = table_.observations[index];
      if (seen.alone && receiver_of(seen) == plan.receiver.link &&
          (!label_matters || inquiry_.flow(seen.flow).plan.flow_label == plan.flow_label)) {
        evidence.push_back(seen.flow);
        if (1 - table_.share_of_expected(seen) < tolerance_of(seen) * 0.8) {
          return Alone::passes;
        }
        shares.push_back(table_.share_of_expected(seen));
      }
    }
    const bool steady =
        shares.size() >= needed &&
        1 - std::ranges::max(shares) >= inquiry_.limits.confirm_sigmas * table_.standard_error(shares.size(), shares);
    if (steady || shares.size() >= most_pair_retests) {
      return steady ? Alone::fails : Alone::passes;
    }
    inquiry_.repeat_alone(plan);
    return Alone::unknown;
  }

  void judge(const Observation& seen, std::vector<Blame>& blames) {
    if (crosses_leaves(seen) && is_accounted_for(leaves_of(seen))) {
      return;
    }
    const FlowPlan& plan = inquiry_.flow(seen.flow).plan;
    std::vector<FlowIndex> flows{seen.flow};
    // Three, since no other partner bears a pair out, and a link that is slow at times often fails two in a row.
    const Alone alone = run_alone(plan, 3, flows);
    if (alone == Alone::passes) {
      if (may_have_collided(seen)) {
        // The plainest examples come first: those that no slower switch or adapter held back.
        const bool plain =
            table_.is_as_fast(seen.sender, seen.receiver) && table_.is_as_fast(seen.receiver, seen.sender);
        passed_alone_.insert(plain ? passed_alone_.begin() : passed_alone_.end(), flows.begin(), flows.end());
      }
      return;
    }
    // One bad sample proves nothing; two that no collision explains are worth a word.
    if (alone == Alone::unknown && flows.size() < 2 &&
        (may_have_collided(seen) || (bad_reverse(seen) == nullptr && !is_unproven(seen)))) {
      ++not_retested_;
      return;
    }
    Blame blame = blame_pair(plan, FindingCode::slow, CauseClass::hardware,
                             alone == Alone::fails ? Severity::fault : Severity::suspect);
    blame.finding.evidence.push_back(
        fmt::format("{}: {}, {} below what both links should reach; {}", name_flow(inquiry_.record, plan),
                    to_text(seen.rate), percent(1 - table_.share_of_expected(seen)),
                    alone == Alone::fails ? "it repeats alone" : "not confirmed by a retest"));
    if (is_unproven(seen)) {
      blame.finding.evidence.emplace_back("With no good third link on this rail, the two ends cannot be told apart.");
    } else if (alone == Alone::fails && crosses_leaves(seen)) {
      widen_to_switches(seen, flows, blame);
    }
    add_flow_evidence(inquiry_, flows, blame.finding);
    blames.push_back(std::move(blame));
  }

  bool is_accounted_for(LeafPair leaves) const {
    return bad_leaves_.contains(leaves.first) || bad_leaves_.contains(leaves.second) ||
           bad_leaf_pairs_.contains(leaves);
  }

  std::optional<LinkIndex> good_link(LinkIndex on_rail_of, const LinkTest& fits) const {
    for (const LinkIndex link : inquiry_.rail_of(on_rail_of)) {
      if (fits(link) && !inquiry_.explained[link] && inquiry_.is_reachable(link) &&
          std::ranges::all_of(both_roles,
                              [&](FlowRole role) { return table_.state[side_of(link, role)] == SideState::good; })) {
        return link;
      }
    }
    return std::nullopt;
  }

  /// Tries other links of the same two leaves, then each leaf with a third.
  void widen_to_switches(const Observation& seen, std::vector<FlowIndex>& flows, Blame& blame) {
    const Layout& layout = inquiry_.layout;
    const LinkIndex from = sender_of(seen);
    const LinkIndex to = receiver_of(seen);
    const auto beside = [&](LinkIndex link) {
      return good_link(link, [&](LinkIndex other) { return other != link && layout.same_leaf(link, other); });
    };
    const auto fails = [&](LinkIndex sender, LinkIndex receiver) {
      return run_alone({.sender = {sender}, .receiver = {receiver}}, 1, flows) == Alone::fails;
    };
    if ((!beside(from) && !beside(to)) || !fails(beside(from).value_or(from), beside(to).value_or(to))) {
      return;
    }
    const auto leaf_name = [&](LinkIndex link) { return inquiry_.record.links[link].switch_port->switch_name; };
    const auto third = good_link(from, [&](LinkIndex other) {
      return layout.on_different_leaves(other, from) && layout.on_different_leaves(other, to);
    });
    const bool from_fails = third && fails(from, *third);
    const bool to_fails = third && fails(*third, to);
    blame.culprits.clear();
    blame.finding.direction.reset();
    if (from_fails != to_fails) {
      const LinkIndex on_leaf = from_fails ? from : to;
      bad_leaves_.insert(*layout.leaf[on_leaf]);
      blame.finding.scope = Scope::network_switch;
      blame.finding.part = leaf_name(on_leaf);
      blame.finding.summary =
          fmt::format("Flows between switch {} and other leaves are slow; its own ports are fine", leaf_name(on_leaf));
    } else {
      bad_leaf_pairs_.insert(leaves_of(seen));
      const auto [first, second] = std::minmax({leaf_name(from), leaf_name(to)}, natural_less);
      blame.finding.part = first + " - " + second;
      blame.finding.summary =
          fmt::format("Flows between switches {} and {} are slow; the links at both are fine", first, second);
    }
    blame.finding.next_step = "Check the uplinks and the spine ports that they reach. Do not drain a host.";
  }

  /// Several slow pairs of one rail have a switch or uplink in common, which only a map could name.
  void join_unmapped_pairs(std::vector<Blame>& blames) const {
    constexpr std::size_t least_pairs = 3;
    std::map<int, std::vector<Blame*>> by_rail;
    for (Blame& blame : blames) {
      if (!blame.culprits.empty() && !inquiry_.layout.leaf[blame.culprits[0]]) {
        by_rail[inquiry_.record.links[blame.culprits[0]].rail].push_back(&blame);
      }
    }
    for (const auto& [rail, pairs] : by_rail) {
      if (pairs.size() < least_pairs) {
        continue;
      }
      Finding joined{.code = FindingCode::slow, .scope = Scope::path, .cause_class = CauseClass::hardware};
      joined.part = fmt::format("rail {}", rail);
      joined.summary =
          fmt::format("{} paths of rail {} are slow; the links at their ends are fine", pairs.size(), rail);
      joined.next_step =
          "Run again with --fabric-map, which will name the switches, and check their uplinks. Do not drain a host.";
      for (Blame* pair : pairs) {
        joined.severity = std::max(joined.severity, pair->finding.severity);
        joined.evidence.push_back(pair->finding.evidence.front());
        *pair = {};
      }
      pairs.front()->finding = std::move(joined);
    }
    std::erase_if(blames, [](const Blame& blame) { return blame.finding.evidence.empty(); });
  }

  /// The same two nodes on several rails are one finding.
  void file_paths(std::vector<Blame> blames) {
    const RunRecord& record = inquiry_.record;
    std::map<std::pair<NodeIndex, NodeIndex>, std::size_t> filed;
    for (Blame& blame : blames) {
      if (!blame.culprits.empty()) {
        const LinkIndex first = blame.culprits[0];
        const LinkIndex second = blame.culprits[1];
        const auto [at, is_new] =
            filed.try_emplace(std::minmax(record.links[first].node, record.links[second].node), inquiry_.blames.size());
        if (!is_new) {
          Blame& kept = inquiry_.blames[at->second];
          kept.culprits.insert(kept.culprits.end(), {first, second});
          kept.finding.severity = std::max(kept.finding.severity, blame.finding.severity);
          kept.finding.evidence.push_back(blame.finding.evidence.front());
          kept.finding.summary = fmt::format("The paths between {} and {} are slow on {}", record.node_of(first).host,
                                             record.node_of(second).host, count_of(kept.culprits.size() / 2, "rail"));
          continue;
        }
        const bool both = blame.finding.direction == Direction::both;
        blame.finding.summary = fmt::format("The path {} {} {} {} is slow", both ? "between" : "from",
                                            record.link_id(first), both ? "and" : "to", record.link_id(second));
        blame.finding.next_step = inquiry_.rail_of(first).size() < 3
                                      ? "Run again with a third node, which will name the link."
                                      : hardware_next_step(inquiry_, {Scope::path, std::nullopt, blame.culprits});
      }
      inquiry_.blames.push_back(std::move(blame));
    }
  }

  void note_congestion(std::optional<double> loaded_share) {
    if (passed_alone_.empty()) {
      if (not_retested_ > 0) {
        inquiry_.gaps.push_back({count_of(bad_.size(), "slow sample") + " between good links",
                                 "not retested, so a collision cannot be told from a bad path"});
      }
    } else if (std::ranges::none_of(inquiry_.blames, is_congestion)) {
      Blame note{{.code = FindingCode::congested, .scope = Scope::fabric, .cause_class = CauseClass::congestion}};
      note.finding.summary =
          fmt::format("{} of {} flows slowed down with all rails loaded; those retested alone ran at full rate",
                      bad_.size(), compared_flows_);
      note.finding.next_step =
          "Nothing to repair: flows collide on the uplinks of healthy fabrics. Adaptive routing, or "
          "placing a job on fewer leaves, reduces it.";
      passed_alone_.resize(std::min<std::size_t>(passed_alone_.size(), 2));
      add_flow_evidence(inquiry_, passed_alone_, note.finding);
      inquiry_.blames.push_back(std::move(note));
    }
    const auto approved = inquiry_.baseline != nullptr ? inquiry_.baseline->loaded_share : std::nullopt;
    const auto note = std::ranges::find_if(inquiry_.blames, is_congestion);
    if (note != inquiry_.blames.end() && approved && loaded_share &&
        1 - *loaded_share / *approved > inquiry_.limits.congestion_growth_share) {
      note->finding.severity = Severity::suspect;
      note->finding.evidence.insert(
          note->finding.evidence.begin(),
          fmt::format("Under load, flows average {} of their rate alone; in the baseline they averaged {}",
                      percent(*loaded_share), percent(*approved)));
      note->finding.next_step =
          "This is worse than the baseline. Look for uplinks that are down, changed routing or "
          "congestion control, and other traffic. Do not drain a host.";
    }
  }

  static bool is_congestion(const Blame& blame) { return blame.finding.code == FindingCode::congested; }

  Inquiry& inquiry_;
  const RateTable& table_;
  const SlowSearch& search_;
  std::vector<const Observation*> bad_;
  std::size_t compared_flows_ = 0;
  std::vector<BadShare> by_leaf_;
  std::map<LeafPair, BadShare> by_leaf_pair_;
  std::set<std::uint32_t> bad_leaves_;
  std::set<LeafPair> bad_leaf_pairs_;
  std::vector<FlowIndex> passed_alone_;
  std::size_t not_retested_ = 0;
};

}  // namespace

std::optional<double> judge_paths(Inquiry& inquiry, const RateTable& table, const SlowSearch& search) {
  return PathSearch(inquiry, table, search).run();
}

}  // namespace fabric_probe
