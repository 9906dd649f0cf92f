#include "diagnosis/rates/slow_search.hpp"

#include <algorithm>
#include <set>

#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

/// A retest is cheap, so it is asked for a little before the shortfall that would be reported.
constexpr double nominating_part = 0.8;
/// An unconfirmed shortfall must still stand out by this part of `confirm_sigmas` to be reported.
constexpr double suspecting_part = 0.75;
constexpr std::size_t most_rate_retests = 6;
/// From this many ends on, a group is judged by its sample; below it, each end must bear the verdict out.
constexpr std::size_t large_group_ends = 8;

bool under_load(const Observation& seen) {
  return !seen.alone;
}

std::size_t end_count(std::span<const Side> sides) {
  return sides.size() > 1 && sides[0] / 2 == sides[1] / 2 ? sides.size() / 2 : sides.size();
}

/// Up to four sides, of different ends and directions. `sides` is in order.
std::vector<Side> sample_of(const std::vector<Side>& sides) {
  const std::size_t ends = end_count(sides);
  const std::size_t roles = sides.size() / ends;
  const std::size_t count = std::min({std::max<std::size_t>(ends, 2), sides.size(), std::size_t{4}});
  std::vector<Side> sample;
  sample.reserve(count);
  for (std::size_t taken = 0; taken < count; ++taken) {
    sample.push_back(sides[taken * ends / count * roles + taken % roles]);
  }
  return sample;
}

}  // namespace

Direction Shortfall::direction() const {
  const FlowRole first = role_of(sides.front());
  return std::ranges::all_of(sides, [&](Side side) { return role_of(side) == first; }) ? direction_of(first)
                                                                                       : Direction::both;
}

Severity Shortfall::severity() const {
  return outcome == SlowOutcome::confirmed         ? Severity::fault
         : outcome == SlowOutcome::only_under_load ? Severity::note
                                                   : Severity::suspect;
}

SlowSearch::SlowSearch(Inquiry& inquiry, RateTable& table)
    : inquiry_(inquiry), table_(table), loaded_(table.judged_ends * 2), load_factor_(table.expected.size(), 1) {
  const ObservationTest loaded = under_load;
  for (Side side = 0; side < loaded_.size(); ++side) {
    loaded_[side] = table.level(side, loaded);
    if (loaded_[side] && is_low(side, *loaded_[side])) {
      table.state[side] = SideState::low;
    }
  }
}

std::optional<double> SlowSearch::loaded_share(Side side) const {
  return loaded_[side] ? std::optional(loaded_[side]->rate / table_.expected[side]) : std::nullopt;
}

double SlowSearch::flow_tolerance(LinkIndex sender) const {
  const bool virtual_machine = inquiry_.record.node_of(sender).virtual_machine;
  return std::max(virtual_machine ? inquiry_.limits.vm_path_slow_share : inquiry_.limits.path_slow_share,
                  inquiry_.limits.confirm_sigmas * table_.noise);
}

bool SlowSearch::is_low(Side side, const Level& level) const {
  return 1 - level.rate / table_.expected[side] >=
         std::max(nominating_part * table_.tolerance, 2 * table_.standard_error(level.samples));
}

bool SlowSearch::retest(Side side, std::size_t count, bool among_the_slow) {
  const FlowRole partner_role = opposite(role_of(side));
  const auto is_good = [&](LinkIndex other) {
    return among_the_slow || table_.state[table_.host_side(other, partner_role)] == SideState::good;
  };
  const auto is_good_and_fast = [&](LinkIndex other) {
    return is_good(other) && table_.is_as_fast(table_.host_side(other, partner_role), side);
  };
  return inquiry_.retest_with_partners(table_.end_at(side), role_of(side), count, is_good_and_fast) ||
         (table_.state[side] != SideState::good &&
          inquiry_.retest_with_partners(table_.end_at(side), role_of(side), count, is_good));
}

std::optional<std::vector<Side>> SlowSearch::sides_that_fall_short(std::span<const EndIndex> ends) const {
  const auto fall_short = [&](std::span<const FlowRole> roles) -> std::optional<std::vector<Side>> {
    const auto does_well = [&](EndIndex end) {
      return std::ranges::any_of(roles, [&](FlowRole role) {
        return loaded_share(side_of(end, role)).value_or(1) > 1 - table_.tolerance / 4;
      });
    };
    if (ends.size() < 2 || static_cast<std::size_t>(std::ranges::count_if(ends, does_well)) * 4 > ends.size()) {
      return std::nullopt;
    }
    std::vector<Side> sides;
    std::vector<double> deficits;
    for (const EndIndex end : ends) {
      if (std::ranges::all_of(roles, [&](FlowRole role) { return loaded_[side_of(end, role)].has_value(); })) {
        for (const FlowRole role : roles) {
          sides.push_back(side_of(end, role));
          deficits.push_back(1 - *loaded_share(sides.back()));
        }
      }
    }
    if (end_count(sides) < 2) {
      return std::nullopt;
    }
    const double deficit = median(deficits);
    const double least = ends.size() < large_group_ends ? nominating_part * table_.tolerance : table_.tolerance / 2;
    // One cause holds them all back alike: any that does much better is not behind it.
    const double spared_below = std::min(deficit * 2 / 3, std::max(deficit / 3, deficit - 5 * table_.noise));
    const auto spared =
        static_cast<std::size_t>(std::ranges::count_if(deficits, [&](double own) { return own < spared_below; }));
    return deficit >= least && spared * 50 <= sides.size() ? std::optional(sides) : std::nullopt;
  };
  if (auto sides = fall_short(both_roles)) {
    return sides;
  }
  auto sides = fall_short(std::span(both_roles).first(1));
  return sides ? sides : fall_short(std::span(both_roles).last(1));
}

void SlowSearch::try_group(const LinkGroup& place, std::span<const EndIndex> ends) {
  auto sides = sides_that_fall_short(ends);
  if (!sides) {
    return;
  }
  std::vector<double> shares;
  std::vector<double> expected;
  std::size_t samples = 0;
  for (const Side side : *sides) {
    shares.push_back(*loaded_share(side));
    expected.push_back(table_.expected[side].value);
    samples += loaded_[side]->samples;
  }
  const double share = median(shares);
  const bool large = end_count(*sides) >= large_group_ends;
  // Two like faults of different size on one small node or leaf are two faults.
  if (!large && std::ranges::max(shares) - share > std::max(table_.tolerance, 4 * table_.noise)) {
    return;
  }
  const double least_deficit =
      std::max(table_.tolerance, inquiry_.limits.confirm_sigmas * table_.standard_error(samples / 2));
  Shortfall group{.place = place, .sides = std::move(*sides), .expected = {median(expected)}};
  group.rate = group.expected * share;
  if (1 - share >= least_deficit ? !confirm_group(group, table_.tolerance) : !large) {
    return;
  }
  for (const Side side : group.sides) {
    table_.expected[side] = table_.expected[side] * share;
    table_.state[side] = is_low(side, *loaded_[side]) ? SideState::low : SideState::good;
  }
}

void SlowSearch::try_yardstick(const LinkGroup& place, std::span<const EndIndex> ends, Gbps yardstick,
                               double least_deficit) {
  Shortfall group{.place = place, .expected = yardstick};
  std::vector<double> rates;
  std::size_t samples = 0;
  const auto gather = [&](std::span<const FlowRole> roles) {
    for (const EndIndex end : ends) {
      const auto is_typical = [&](FlowRole role) {
        return loaded_[side_of(end, role)] && table_.state[side_of(end, role)] == SideState::good;
      };
      if (!std::ranges::all_of(roles, is_typical)) {
        continue;
      }
      for (const FlowRole role : roles) {
        group.sides.push_back(side_of(end, role));
        rates.push_back(loaded_[group.sides.back()]->rate.value);
        samples += loaded_[group.sides.back()]->samples;
      }
    }
  };
  gather(both_roles);
  if (rates.empty()) {
    gather(std::span(both_roles).first(1));  // an imported table may show each end in one direction only
  }
  if (rates.empty()) {
    return;
  }
  group.rate = {median(rates)};
  if (group.deficit() >= std::max(least_deficit, inquiry_.limits.confirm_sigmas * table_.standard_error(samples / 2))) {
    confirm_group(group, least_deficit);
  }
}

bool SlowSearch::confirm_group(Shortfall& group, double least_deficit) {
  const std::vector<Side> sample = sample_of(group.sides);
  const bool no_outsiders = group.place.scope >= Scope::rail;
  const Gbps pass_rate = group.expected * (1 - least_deficit + table_.tolerance / 2);
  std::vector<double> rates_alone;
  std::size_t awaited = 0;
  for (const Side side : sample) {
    std::optional<Gbps> best;
    for (const std::uint32_t index : table_.observations_of(side)) {
      const Observation& seen = table_.observations[index];
      group.flows.push_back(seen.flow);
      best = seen.alone ? std::max(best.value_or(seen.rate), seen.rate) : best;
    }
    if (best) {
      rates_alone.push_back(best->value);
    } else if (retest(side, 1, no_outsiders)) {
      ++awaited;
    }
  }
  const bool by_sample = no_outsiders || (end_count(group.sides) >= large_group_ends &&
                                          (group.place.part || group.place.scope == Scope::node));
  const auto passed = static_cast<std::size_t>(
      std::ranges::count_if(rates_alone, [&](double rate) { return rate >= pass_rate.value; }));
  if (passed > 0 && !by_sample) {
    return false;
  }
  if (!rates_alone.empty()) {
    group.rate_alone = {median(rates_alone)};
  }
  if (awaited == 0 && rates_alone.size() >= 2) {
    group.outcome = *group.rate_alone >= pass_rate ? SlowOutcome::only_under_load : SlowOutcome::confirmed;
  }
  if (group.outcome == SlowOutcome::only_under_load) {
    for (const Side side : group.sides) {
      load_factor_[side] *= group.rate / *group.rate_alone;
    }
    if (group.deficit() < inquiry_.limits.path_slow_share) {
      return true;
    }
  }
  shortfalls_.push_back(group);
  return true;
}

void SlowSearch::judge_each_side() {
  // A retest may have cleared a side that was low under load, which makes it a good partner for the rest.
  const ObservationTest any = [](const Observation& /*seen*/) { return true; };
  std::vector<std::pair<double, Side>> doubtful;
  for (Side side = 0; side < loaded_.size(); ++side) {
    if (table_.state[side] == SideState::low) {
      const auto level = table_.level(side, any);
      if (level && !is_low(side, *level)) {
        table_.state[side] = SideState::good;
      } else {
        doubtful.emplace_back(level ? level->rate / table_.expected[side] : 1, side);
      }
    } else if (!loaded_[side]) {
      doubtful.emplace_back(1, side);
    }
  }
  std::ranges::sort(doubtful);
  for (const auto& [share, side] : doubtful) {
    judge_side(side);
  }
}

void SlowSearch::judge_side(Side side) {
  const LinkIndex link = table_.end_at(side).link;
  if (inquiry_.explained[link] || inquiry_.layout.standing[link] != Standing::probed) {
    return;
  }
  const ObservationTest with_good_partner = [&](const Observation& seen) {
    return table_.state[seen.partner_of(side)] == SideState::good && !table_.only_filled_partner(seen, side);
  };
  Shortfall found{.place = {Scope::link, std::nullopt, {link}}, .sides = {side}, .expected = table_.expected[side]};
  std::set<LinkIndex> partners;
  std::size_t retests = 0;
  std::size_t retests_tried = 0;
  std::vector<double> uncontended_shares;
  for (const std::uint32_t index : table_.observations_of(side)) {
    const Observation& seen = table_.observations[index];
    retests_tried += seen.alone ? 1 : 0;
    if (with_good_partner(seen)) {
      const LinkIndex partner = table_.end_at(seen.partner_of(side)).link;
      partners.insert(partner);
      retests += seen.alone ? 1 : 0;
      found.flows.push_back(seen.flow);
      const bool may_have_collided =
          !seen.alone && !inquiry_.layout.same_leaf(link, partner) &&
          (shows_congestion(inquiry_.flow(seen.flow)) || inquiry_.layout.on_different_leaves(link, partner));
      if (!may_have_collided) {
        uncontended_shares.push_back(table_.share_of_expected(seen));
      }
    }
  }
  const auto level = table_.level(side, with_good_partner);
  if (!level) {
    // Its partners were slow, slower by design, or lost: nothing is known about this side yet.
    const bool low_pair = table_.state[side] == SideState::low && inquiry_.rail_of(link).size() < 3;
    const bool asked =
        retests_tried < 2 && (retest(side, 1) || (low_pair && retests_tried == 0 && retest(side, 1, true)));
    if (table_.state[side] == SideState::low) {
      inquiry_.uncleared[link] = inquiry_.uncleared[link] || (partners.empty() && retests_tried == 0);
      table_.state[side] = asked ? SideState::blamed : partners.empty() ? SideState::unproven : SideState::good;
    }
    return;
  }
  if (!is_low(side, *level)) {
    table_.state[side] = SideState::good;
    return;
  }
  found.rate = level->rate;
  const double sigmas_needed =
      inquiry_.limits.confirm_sigmas * table_.standard_error(std::max(level->samples, retests), uncontended_shares);
  // A GPU needs only one: the path to that partner is already cleared from host memory.
  const bool several_partners = partners.size() >= 2 || (table_.end_at(side).gpu && retests >= 2);
  const bool matters = found.deficit() >= table_.tolerance && several_partners;
  // A virtual machine's samples stall now and then, and among millions of sides a few stall several times running.
  const bool may_be_stalls = inquiry_.record.node_of(link).virtual_machine && found.deficit() < flow_tolerance(link);
  table_.state[side] = SideState::low;
  if (matters && retests >= (may_be_stalls ? 4 : 2) && found.deficit() >= sigmas_needed) {
    found.outcome = SlowOutcome::confirmed;
  } else {
    const bool asked = retests_tried < most_rate_retests && retest(side, 2);
    if (!matters || found.deficit() < suspecting_part * sigmas_needed || uncontended_shares.empty()) {
      const bool in_doubt = retests_tried == 0 && found.deficit() >= std::max(table_.tolerance, 3 * table_.noise);
      inquiry_.uncleared[link] = inquiry_.uncleared[link] || in_doubt;
      table_.state[side] = asked ? SideState::blamed : several_partners ? SideState::good : SideState::unproven;
      return;
    }
  }
  table_.state[side] = SideState::blamed;
  add_shortfall(std::move(found));
}

/// A link that is slow both ways has one cause.
void SlowSearch::add_shortfall(Shortfall found) {
  const auto other_way = std::ranges::find_if(shortfalls_, [&](const Shortfall& other) {
    return other.sides.size() == 1 && other.sides.front() / 2 == found.sides.front() / 2;
  });
  if (other_way == shortfalls_.end()) {
    shortfalls_.push_back(std::move(found));
    return;
  }
  other_way->sides.push_back(found.sides.front());
  other_way->flows.insert(other_way->flows.end(), found.flows.begin(), found.flows.end());
  other_way->outcome = std::min(other_way->outcome, found.outcome);
}

}  // namespace fabric_probe
