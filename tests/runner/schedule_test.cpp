#include "runner/schedule/schedule.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "probes/sim/simulation.hpp"
#include "runner/schedule/packing.hpp"
#include "runner/schedule/pairings.hpp"

namespace fabric_probe {
namespace {

using PartnerSets = std::map<std::uint32_t, std::set<std::uint32_t>>;

void add_pairing(const Pairing& pairing, PartnerSets& partners) {
  std::set<std::uint32_t> busy;
  for (const auto& [first, second] : pairing) {
    EXPECT_TRUE(busy.insert(first).second && busy.insert(second).second) << first << " and " << second;
    EXPECT_TRUE(partners[first].insert(second).second) << first << " meets " << second << " twice";
    partners[second].insert(first);
  }
}

ProbePlan plan_for(const std::string& scenario, const ProbeSettings& settings = {}) {
  Simulation simulation(scenario, "scenario");
  return plan_probe(simulation.cluster(), {.settings = settings}, simulation.fabric_map());
}

std::set<std::pair<LinkIndex, LinkIndex>> surveyed_pairs(const ProbePlan& plan) {
  std::set<std::pair<LinkIndex, LinkIndex>> pairs;
  for (const Round& round : plan.rounds) {
    for (const FlowPlan& flow : round) {
      pairs.emplace(flow.sender.link, flow.receiver.link);
    }
  }
  return pairs;
}

TEST(SurveyPairings, EveryPlaceMeetsThreePartnersOrAllOthersAtAnySize) {
  for (std::uint32_t count = 2; count <= 70; ++count) {
    SCOPED_TRACE(count);
    const std::vector<Pairing> pairings = survey_pairings(count, count);
    EXPECT_LE(pairings.size(), count % 2 == 0 ? 3 : 4);
    PartnerSets partners;
    for (const Pairing& pairing : pairings) {
      add_pairing(pairing, partners);
    }
    ASSERT_EQ(partners.size(), count);
    for (const auto& [place, met] : partners) {
      EXPECT_GE(met.size(), std::min(3U, count - 1)) << place;
    }
  }
}

TEST(SurveyPairings, TheSeedChangesOnlyTheFarPartners) {
  const auto one = survey_pairings(64, 1);
  const auto other = survey_pairings(64, 2);
  EXPECT_EQ(one[0], other[0]);
  EXPECT_EQ(one[1], other[1]);
  EXPECT_NE(one[2], other[2]);
}

TEST(AllPairs, MeetsEachPairOnceFromAnyFirstTurn) {
  for (std::uint32_t count = 2; count <= 17; ++count) {
    PartnerSets partners;
    for (std::uint64_t turn = 0; turn < all_pairs_turns(count); ++turn) {
      add_pairing(all_pairs_pairing(count, 1000 + turn), partners);
    }
    for (std::uint32_t place = 0; place < count; ++place) {
      EXPECT_EQ(partners[place].size(), count - 1) << count;
    }
  }
}

TEST(PrejobSchedule, HasTheSameRoundsAtAnySizeAndNoPortBothSendsAndReceives) {
  for (const int nodes : {4, 48, 200}) {
    const ProbePlan plan = plan_for(fmt::format(R"({{"nodes": {}, "rails": 2}})", nodes));
    EXPECT_EQ(plan.rounds.size(), 10) << nodes;
    for (const Round& round : plan.rounds) {
      std::set<LinkIndex> busy;
      for (const FlowPlan& flow : round) {
        EXPECT_TRUE(busy.insert(flow.sender.link).second && busy.insert(flow.receiver.link).second);
        EXPECT_EQ(plan.record.links[flow.sender.link].rail, plan.record.links[flow.receiver.link].rail);
      }
      EXPECT_EQ(busy.size(), plan.record.links.size());
    }
  }
}

TEST(NightlySchedule, ShortNightsTogetherCoverAllPairs) {
  const std::string scenario = R"({"nodes": 24, "rails": 1, "gpus": false})";
  ProbeSettings settings{.profile = Profile::nightly, .deadline = Seconds{24}};
  std::set<std::pair<LinkIndex, LinkIndex>> covered;
  for (settings.seed = 100; settings.seed < 104; ++settings.seed) {
    const auto night = surveyed_pairs(plan_for(scenario, settings));
    EXPECT_LT(night.size(), 24 * 23);
    covered.insert(night.begin(), night.end());
  }
  EXPECT_EQ(covered.size(), 24 * 23);
}

TEST(NightlySchedule, ALargeClusterStopsOnceEveryLeafHasSentToEveryLink) {
  const ProbePlan plan = plan_for(R"({"nodes": 200, "rails": 1, "gpus": false, "scattered": true})",
                                  {.profile = Profile::nightly, .deadline = Seconds{1800}});
  const Layout layout(plan.record);
  const auto pairs = surveyed_pairs(plan);
  std::set<std::pair<std::uint32_t, LinkIndex>> crossings;
  for (const auto& [sender, receiver] : pairs) {
    crossings.emplace(layout.leaf[sender].value(), receiver);
  }
  EXPECT_EQ(crossings.size(), layout.leaf_count * 200);
  EXPECT_LT(pairs.size(), 200 * 199 / 4);
}

TEST(QuietPacking, KeepsRetestsOfOneNodeOrLeafApartAndRunsTheRestTogether) {
  const RunRecord record = plan_for(R"({"nodes": 8, "rails": 2, "nodes_per_leaf": 4})").record;
  const auto flow = [](LinkIndex from, LinkIndex to, LinkIndex rail) {
    return FlowPlan{.sender = {from * 2 + rail}, .receiver = {to * 2 + rail}};
  };
  const auto rounds_for = [&](const std::vector<FlowPlan>& flows) {
    return pack_quietly(record, Layout(record), flows, 8).size();
  };
  EXPECT_EQ(rounds_for({flow(0, 1, 0), flow(4, 5, 0), flow(2, 3, 1)}), 1);
  EXPECT_EQ(rounds_for({flow(0, 1, 0), flow(2, 3, 0)}), 2);
  EXPECT_EQ(rounds_for({flow(0, 1, 0), flow(0, 2, 1)}), 2);
}

}  // namespace
}  // namespace fabric_probe
