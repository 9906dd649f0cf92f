#include <fmt/format.h>
#include <gmock/gmock.h>

#include <functional>

#include "diagnosis/diagnose.hpp"
#include "record/pairs_csv.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// All ordered pairs of `count` endpoints; a rate below 0 leaves the row out.
RunRecord pairs_table(int count, const std::function<double(int, int)>& gbps) {
  std::string csv = "src,dst,gbps\n";
  for (int from = 0; from < count; ++from) {
    for (int to = 0; to < count; ++to) {
      if (from != to && gbps(from, to) >= 0) {
        csv += fmt::format("e{},e{},{}\n", from, to, gbps(from, to));
      }
    }
  }
  return parse_pairs_csv(csv, "pairs.csv");
}

void expect_only_slow_endpoint(const RunResult& result, const std::string& id, Direction direction) {
  ASSERT_EQ(result.findings.size(), 1) << id;
  const Finding& finding = result.findings.front();
  EXPECT_EQ(finding.code, FindingCode::slow);
  EXPECT_EQ(finding.scope, Scope::link);
  EXPECT_THAT(finding.links, ElementsAre(id));
  EXPECT_EQ(finding.direction, direction) << id;
  EXPECT_EQ(result.verdict, Verdict::suspect);
  for (const LinkResult& link : result.links) {
    EXPECT_EQ(link.status, link.id == id ? LinkStatus::suspect : LinkStatus::ok) << link.id;
  }
}

TEST(ImportedPairs, CapturedClustersBlameNobodyUntilOneEndpointLosesFourPercent) {
  for (const char* name : {"allpairs-alaska-ib.csv", "allpairs-csd3-ib-impi.csv", "allpairs-csd3-roce-ompi.csv"}) {
    const auto file = captured_path(std::filesystem::path("perftest") / name);
    if (!file) {
      GTEST_SKIP() << "the captured files are not beside this checkout";
    }
    SCOPED_TRACE(name);
    const RunRecord captured = read_pairs_csv(*file);
    EXPECT_THAT(diagnose(captured).findings, IsEmpty());
    EXPECT_EQ(diagnose(captured).verdict, Verdict::healthy);
    for (LinkIndex link = 0; link < captured.links.size(); ++link) {
      for (const Direction direction : {Direction::tx, Direction::rx}) {
        RunRecord scaled = captured;
        for (FlowSample& flow : scaled.flows) {
          if ((direction == Direction::tx ? flow.plan.sender : flow.plan.receiver).link == link) {
            flow.measured.throughput->rate.value *= 0.96;
          }
        }
        expect_only_slow_endpoint(diagnose(scaled), captured.link_id(link), direction);
      }
    }
  }
}

TEST(ImportedPairs, ASpreadOfExactlyZeroNeitherAccusesNorHides) {
  EXPECT_EQ(diagnose(pairs_table(6, [](int, int) { return 100; })).verdict, Verdict::healthy);
  EXPECT_EQ(diagnose(pairs_table(6, [](int from, int) { return from == 2 ? 98.6 : 100; })).verdict, Verdict::healthy);
  expect_only_slow_endpoint(diagnose(pairs_table(6, [](int, int to) { return to == 2 ? 96 : 100; })), "e2",
                            Direction::rx);
}

TEST(ImportedPairs, APartnersFiguresAreNotDraggedDown) {
  const RunResult result = diagnose(pairs_table(4, [](int from, int) { return from == 1 ? 50 : 100; }));
  for (const LinkResult& link : result.links) {
    EXPECT_DOUBLE_EQ(link.tx->value, link.id == "e1" ? 50 : 100);
    EXPECT_DOUBLE_EQ(link.rx->value, 100);
    EXPECT_EQ(link.retries_per_s, std::nullopt);
  }
}

TEST(ImportedPairs, OneBadSampleIsHealthyButAPairThatIsBadBothWaysIsAPath) {
  const RunResult one_way = diagnose(pairs_table(6, [](int from, int to) { return from == 1 && to == 4 ? 50 : 100; }));
  EXPECT_EQ(one_way.verdict, Verdict::healthy);
  const RunResult both_ways = diagnose(pairs_table(6, [](int from, int to) { return from * to == 4 ? 50 : 100; }));
  ASSERT_EQ(both_ways.findings.size(), 1);
  EXPECT_EQ(both_ways.findings[0].scope, Scope::path);
  EXPECT_THAT(both_ways.findings[0].links, testing::UnorderedElementsAre("e1", "e4"));
  EXPECT_THAT(both_ways.findings[0].hosts, IsEmpty());
}

TEST(ImportedPairs, AOneDirectionalTableStillNamesTheEndpoint) {
  const auto upper_triangle = [](int from, int to) { return from > to ? -1 : from == 3 ? 90 : 100; };
  expect_only_slow_endpoint(diagnose(pairs_table(8, upper_triangle)), "e3", Direction::tx);
}

TEST(ImportedPairs, DisjointPairsNameBothEndsOfTheSlowOne) {
  const auto disjoint = [](int from, int to) { return from % 2 != 0 || to != from + 1 ? -1 : from == 4 ? 70 : 100; };
  const RunResult result = diagnose(pairs_table(12, disjoint));
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_EQ(result.findings[0].scope, Scope::path);
  EXPECT_THAT(result.findings[0].links, ElementsAre("e4", "e5"));
  EXPECT_EQ(result.verdict, Verdict::suspect);
}

TEST(ImportedPairs, EndpointsWithTheSameDeficitStaySeparateFindings) {
  const RunResult result = diagnose(pairs_table(12, [](int from, int to) { return from < 3 || to < 3 ? 80 : 100; }));
  ASSERT_EQ(result.findings.size(), 3);
  for (const Finding& finding : result.findings) {
    EXPECT_EQ(finding.scope, Scope::link);
    EXPECT_EQ(finding.direction, Direction::both);
  }
}

TEST(ImportedPairs, AUniformShortfallShowsOnlyAgainstAnExpectedRate) {
  RunRecord record = pairs_table(6, [](int from, int to) { return from % 2 == 0 && to == from + 1 ? 13 : -1; });
  EXPECT_EQ(diagnose(record).verdict, Verdict::healthy);
  record.header.thresholds.expected_rate = Gbps{200};
  const RunResult result = diagnose(record);
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_EQ(result.findings[0].scope, Scope::fabric);
}

TEST(ImportedPairs, AnEndpointWhoseEveryFlowFailedIsUnreachable) {
  const RunResult result = diagnose(pairs_table(5, [](int from, int to) { return from == 3 || to == 3 ? 0 : 100; }));
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_EQ(result.findings[0].code, FindingCode::unreachable);
  EXPECT_THAT(result.findings[0].links, ElementsAre("e3"));
}

}  // namespace
}  // namespace fabric_probe
