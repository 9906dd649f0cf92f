// The localiser alone, on one rail whose flows are made up here: no record, simulator or words.

#include "diagnosis/model/localise.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fabric_probe {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

struct MadeFlow {
  LinkIndex from = 0;
  LinkIndex to = 0;
  std::uint32_t label = 0;
  bool isolated = false;
};

using HarmOf = std::function<double(const MadeFlow&)>;

enum class Map { given, absent };

/// One link a node. The survey is a ring and one far partner, each both ways.
class OneRail {
 public:
  OneRail(LinkIndex links, LinkIndex links_per_leaf, Map map, HarmOf harm_of)
      : rails_(1, std::vector<LinkIndex>(links)), per_leaf_(links_per_leaf), map_(map), harm_of_(std::move(harm_of)) {
    std::iota(rails_[0].begin(), rails_[0].end(), 0);
    for (LinkIndex link = 0; link < links; ++link) {
      names_.push_back(std::to_string(link));
    }
    for (const LinkIndex step : {1U, links / 2}) {
      for (LinkIndex link = 0; link < (step == 1 ? links : step); ++link) {
        run({link, (link + step) % links, ++labels_});
        run({(link + step) % links, link, ++labels_});
      }
    }
  }

  Localisation localise_once() {
    std::vector<LinkPlace> places;
    for (const LinkIndex link : rails_[0]) {
      places.push_back({names_[link], link, 0, map_ == Map::given ? names_[link / per_leaf_] : std::string_view()});
    }
    PartGraph graph(places);
    return localise(graph, symptom_, {rails_, rails_[0], [](LinkIndex /*link*/) { return true; }, {}, 6});
  }

  /// Runs the retests until none is wanted, and returns the causes that would be reported.
  std::vector<Cause> settle() {
    for (int wave = 0; wave < 20; ++wave) {
      Localisation found = localise_once();
      if (found.retests.empty()) {
        std::erase_if(found.causes, std::not_fn(&Cause::is_reported));
        return found.causes;
      }
      for (const Retest& retest : found.retests) {
        run({retest.route.ends[0], retest.route.ends[1], retest.flow_label != 0 ? retest.flow_label : ++labels_, true});
      }
    }
    ADD_FAILURE() << "it never stopped asking for retests";
    return {};
  }

 private:
  void run(const MadeFlow& flow) {
    const bool same_leaf = map_ == Map::given && flow.from / per_leaf_ == flow.to / per_leaf_;
    symptom_.samples.push_back({.route = {{flow.from, flow.to}},
                                .harm = static_cast<float>(harm_of_(flow)),
                                .flow_label = flow.label,
                                .contention = flow.isolated || same_leaf ? Contention::none : Contention::possible,
                                .isolated = flow.isolated});
  }

  std::vector<std::vector<LinkIndex>> rails_;
  std::vector<std::string> names_;
  LinkIndex per_leaf_;
  Map map_;
  HarmOf harm_of_;
  Symptom symptom_{.scatter = 0.003, .links = {0.03, 0.03}, .gpus = {0.03, 0.03}, .route_tolerance = 0.1};
  std::uint32_t labels_ = 0;
};

testing::Matcher<Cause> is_confirmed_link(LinkIndex link, Direction direction) {
  return testing::AllOf(Field(&Cause::part, Part{PartKind::host_link, link}), Field(&Cause::direction, direction),
                        Field(&Cause::certainty, Certainty::confirmed), Field(&Cause::placement, Placement::exact),
                        Field(&Cause::rivals, IsEmpty()));
}

testing::Matcher<Cause> is_of_kind(PartKind kind) {
  return Field(&Cause::part, Field(&Part::kind, kind));
}

TEST(Localiser, AHealthyRailNeedsNoCauseAndNoRetest) {
  const Localisation found = OneRail(12, 4, Map::given, [](const MadeFlow&) { return 0.0; }).localise_once();
  EXPECT_THAT(found.causes, IsEmpty());
  EXPECT_THAT(found.retests, IsEmpty());
  EXPECT_THAT(found.uncleared, IsEmpty());
}

TEST(Localiser, TheManualsExampleIsSuspectedFromTheSurveyAndConfirmedByTwoRetests) {
  OneRail rail(4, 2, Map::given, [](const MadeFlow& flow) { return flow.from == 1 ? 0.22 : 0; });
  const Localisation first = rail.localise_once();
  ASSERT_THAT(first.causes, ElementsAre(Field(&Cause::certainty, Certainty::suspected)));
  ASSERT_EQ(first.retests.size(), 2U);
  EXPECT_EQ(first.retests[0].route, (Route{{1, 0}})) << "the partner on its own leaf comes first";
  const std::vector<Cause> causes = rail.settle();
  ASSERT_THAT(causes, ElementsAre(is_confirmed_link(1, Direction::tx)));
  EXPECT_EQ(causes[0].bad_retests, 2U);
}

TEST(Localiser, OneGoodFlowWithinTheLeafMovesTheBlameBetweenTheSwitches) {
  for (const Map map : {Map::given, Map::absent}) {
    const auto causes =
        OneRail(4, 2, map, [](const MadeFlow& flow) { return flow.from == 1 && flow.to != 0 ? 0.22 : 0; }).settle();
    ASSERT_FALSE(causes.empty());
    EXPECT_TRUE(std::ranges::none_of(causes, &Cause::blames_a_host));
  }
}

TEST(Localiser, AnUplinkThatHashingHitsAtRandomNeverLandsOnAHost) {
  int noticed = 0;
  for (std::uint32_t salt = 1; salt <= 200; ++salt) {
    const auto harm = [&](const MadeFlow& flow) {
      const bool is_hit = (flow.label * 2654435761U * salt >> 13) % 9 < 5;
      return flow.from < 2 && flow.to >= 2 && is_hit ? 0.5 : 0;
    };
    const auto causes = OneRail(6, 2, salt % 2 == 0 ? Map::given : Map::absent, harm).settle();
    EXPECT_TRUE(std::ranges::none_of(causes, &Cause::blames_a_host)) << salt;
    noticed += causes.empty() ? 0 : 1;
  }
  EXPECT_GT(noticed, 150);
}

TEST(Localiser, ALinkAloneOnItsLeafIsTiedWithThatLeafsUplinks) {
  const auto causes = OneRail(9, 4, Map::given, [](const MadeFlow& flow) { return flow.to == 8 ? 0.2 : 0; }).settle();
  ASSERT_THAT(causes, ElementsAre(Field(&Cause::placement, Placement::tied)));
  EXPECT_THAT(causes[0].rivals, Contains(Field(&Part::kind, PartKind::uplinks)));
}

TEST(Localiser, AWorseLinkStandsOutFromItsSlowLeaf) {
  const auto harm = [](const MadeFlow& flow) { return flow.from == 2 ? 0.7 : flow.from < 8 || flow.to < 8 ? 0.1 : 0; };
  EXPECT_THAT(OneRail(24, 8, Map::given, harm).settle(),
              ElementsAre(is_confirmed_link(2, Direction::tx), is_of_kind(PartKind::leaf)));
}

TEST(Localiser, NeighbouringFaultsDoNotDrawInTheLinkBetweenThem) {
  const auto harm = [](const MadeFlow& flow) {
    return flow.to == 4 ? 0.5 : flow.to == 6 ? 0.3 : flow.to == 13 ? 0.2 : 0;
  };
  EXPECT_THAT(OneRail(16, 8, Map::given, harm).settle(),
              ElementsAre(is_confirmed_link(4, Direction::rx), is_confirmed_link(6, Direction::rx),
                          is_confirmed_link(13, Direction::rx)));
}

TEST(Localiser, HarmOnlyUnderLoadIsNotReported) {
  OneRail rail(12, 4, Map::given, [](const MadeFlow& flow) { return flow.isolated ? 0 : 0.5; });
  EXPECT_THAT(rail.settle(), IsEmpty());
  EXPECT_THAT(rail.localise_once().causes, ElementsAre(Field(&Cause::timing, Timing::under_load)));
}

TEST(Localiser, ManyLinksThatShadeIntoTheRestAreOnePopulation) {
  const auto of_link = [](LinkIndex link) { return link % 5 < 2 ? 0.002 * link : 0; };
  const auto causes = OneRail(60, 10, Map::given, [&](const MadeFlow& flow) { return of_link(flow.from); }).settle();
  EXPECT_THAT(causes, ElementsAre(Field(&Cause::is_population, true)));
}

TEST(Localiser, AsManyLinksBeyondAGapAreEachAFault) {
  const auto of_link = [](LinkIndex link) { return link % 5 < 2 ? 0.2 + 0.002 * link : 0; };
  const auto causes = OneRail(60, 10, Map::given, [&](const MadeFlow& flow) { return of_link(flow.from); }).settle();
  EXPECT_EQ(std::ranges::count_if(causes, &Cause::blames_a_host), 24);
}

TEST(Localiser, ARailThatGoesBadInMidRunIsNotLaidOnItsLinks) {
  const auto causes =
      OneRail(12, 4, Map::given, [](const MadeFlow& flow) { return flow.label > 24 ? 0.3 : 0; }).settle();
  ASSERT_FALSE(causes.empty());
  EXPECT_TRUE(std::ranges::none_of(causes, &Cause::blames_a_host));
}

TEST(Symptom, CleanFlowsClearALinkOnlyWhereErrorsWereDue) {
  const Symptom loss{.noise = Noise::counts};
  std::vector<Level> few_packets{{0, 300}, {0.01, 300}, {0.01, 300}};
  EXPECT_NEAR(loss.mildest(few_packets).harm, 0.02 / 3, 1e-9);
  std::vector<Level> many_packets{{0, 30'000}, {0.01, 30'000}, {0.01, 30'000}};
  EXPECT_EQ(loss.mildest(many_packets).harm, 0);
}

}  // namespace
}  // namespace fabric_probe
