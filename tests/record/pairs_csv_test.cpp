#include "record/pairs_csv.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/common/files.hpp"
#include "tests/common/refusal.hpp"

namespace fabric_probe {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// "a>b=391 b>a=failed".
std::string imported_flows(std::string text) {
  const RunRecord record = parse_pairs_csv(normalise_text(std::move(text)), "p.csv");
  std::string flows;
  for (const FlowSample& flow : record.flows) {
    flows += fmt::format("{}{}>{}={}", flows.empty() ? "" : " ", record.link_id(flow.plan.sender.link),
                         record.link_id(flow.plan.receiver.link),
                         flow.failure ? "failed" : fmt::format("{:g}", flow.measured.throughput->rate.value));
  }
  return flows;
}

std::string pairs_refusal(std::string_view text) {
  return refusal_from([&] { parse_pairs_csv(text, "p.csv"); });
}

TEST(PairsCsv, EachEndpointIsOneLinkOfAnImportedRun) {
  const RunRecord record = parse_pairs_csv("src,dst,gbps,latency_ns\nn10,n2,391,1800\nn2,n3,390,\n", "p.csv");
  EXPECT_EQ(record.header.source, Source::imported);
  ASSERT_EQ(record.links.size(), 3U);
  EXPECT_EQ(record.link_id(2), "n10");
  EXPECT_EQ(record.port_of(2).state, PortState::active);
  EXPECT_EQ(record.end->elapsed, Seconds(0));
  EXPECT_DOUBLE_EQ(record.flows.at(0).measured.latency->p50.count(), 1.8);
  EXPECT_FALSE(record.flows.at(0).sender_counters);
  EXPECT_FALSE(record.flows.at(1).measured.latency);
}

TEST(PairsCsv, FilesAsPeopleSaveThemReadLikeCleanOnes) {
  for (const char* text : {
           "src,dst,gbps\na,b,391.5\nb,a,12",
           "\xEF\xBB\xBFSRC,DST,GBPS\r\na,b,391.5\r\nB,A,12\r\n",
           "sep=;\nSource Host;Target Host;Rate (Gbit/s)\na;b;391,5\n;;\n\nb;a;12,000\n",
           "note\tgbps\tdst\tsrc\n\t391.5\tb\ta\nslow\t12\ta\tb\n",
           "\"src\", \"dst\", \"gbps\",note\n\"a\",\"b\",\"391,5\",\"two\nlines, \"\"quoted\"\"\"\n b , a , 12 ,\n",
           "Results from a to b\n# src  dst   gbps\n  a    b  391.5\n  b \t a   12 \nall tests passed\n",
           "| src | dst | gbps |\n|---|---|---|\n| a | b | 391.5 |\n| b | a | 12 |\n",
           "Report,,\nMade on Monday, Jan 5, 2026\nsrc,dst,gbps\na,b,391.5\nsrc,dst,gbps\nb,a,12\nTotal,,403.5\n",
           "\"unclosed banner\na,b,391.5 \nsrc,dst,gbps\nb,a,12 \nDone, with 2 pairs\n",
           "src,dst,BW peak[Gb/sec],BW average[Gb/sec]\na,b,399,391.5\nb,a,20,12\n",
       }) {
    EXPECT_EQ(imported_flows(text), "a>b=391.5 b>a=12") << text;
  }
}

TEST(PairsCsv, UnitComesFromTheHeader) {
  for (const auto& [heading, gbps] : std::map<std::string, std::string>{{"Gb/s", "1000"},
                                                                        {"GB/s", "8000"},
                                                                        {"GBps", "8000"},
                                                                        {"bw_mbps", "1"},
                                                                        {"MB/s", "8"},
                                                                        {"MiB/s", "8.38861"},
                                                                        {"bandwidth((Mbytes/sec)", "8"}}) {
    EXPECT_EQ(imported_flows("src,dst," + heading + "\na,b,1000\n"), "a>b=" + gbps) << heading;
  }
}

TEST(PairsCsv, UnitInDoubtIsNeverGuessed) {
  for (const std::string heading : {"bandwidth", "GB/S", "mb/s"}) {
    EXPECT_THAT(pairs_refusal("src,dst," + heading + "\na,b,1\n"),
                HasSubstr("p.csv:1: column \"" + heading + "\" has no clear unit"));
  }
  EXPECT_THAT(pairs_refusal("src,dst,tx_gbps,rx_gbps\na,b,1,2\n"), HasSubstr("mean the same"));
}

TEST(PairsCsv, ThousandsAreToldFromDecimalsByTheRestOfTheTable) {
  EXPECT_EQ(imported_flows("src,dst,mbps\na,b,\"12,035\"\nb,a,\"11,900.5\"\n"), "a>b=12.035 b>a=11.9005");
  EXPECT_EQ(imported_flows("src;dst;mbps\na;b;12.035\nb;a;11 900,5\n"), "a>b=12.035 b>a=11.9005");
  EXPECT_THAT(pairs_refusal("src,dst,mbps\na,b,\"12,035\"\n"), HasSubstr("p.csv:2: the rate \"12,035\" may have"));
}

TEST(PairsCsv, ZeroIsAFailedFlowAndDiagonalsAndEmptyCellsAreNoFlow) {
  EXPECT_EQ(imported_flows("src,dst,gbps\na,a,nan\nb,b,900\na,b,0\nb,a,\n"), "a>b=failed");
  EXPECT_EQ(parse_pairs_csv("src,dst,gbps\na,b,0\n", "p.csv").flows.at(0).failure->cause, FailureCause::no_answer);
}

TEST(PairsCsv, EveryBadRowIsNamedAndNoneIsAveragedIn) {
  EXPECT_THAT(
      pairs_refusal("x,y,NaN\nsrc,dst,gbps\na,b,1\nb,a,-2\nA,b,3\nb,c\nc,a,391,5\n,a,4\nc,d,inf\nd,a,\x1b]0;\n"),
      AllOf(HasSubstr("p.csv: 8 rows cannot be used"), HasSubstr("p.csv:1: the rate \"NaN\" is not a number"),
            HasSubstr("p.csv:4: the rate \"-2\" is negative"), HasSubstr("p.csv:5: duplicate of line 3"),
            HasSubstr("p.csv:6: has 2 columns"), HasSubstr("p.csv:7: has 4 columns"),
            HasSubstr("p.csv:8: the source is missing"), HasSubstr("p.csv:9: the rate \"inf\""),
            HasSubstr("p.csv:10: the rate \"\\x1b]0;\"")));
}

TEST(PairsCsv, WordsStandForPairsThatWereNotMeasuredOrFailed) {
  EXPECT_EQ(imported_flows("src,dst,gbps,lat\na,b,n/a,n/a\nb,a,N/A,\na,c,-,\nc,a,FAILED,\nb,c,9,n/a\n"),
            "c>a=failed b>c=9");
}

TEST(PairsCsv, ColourCodesMakeNoEndpoint) {
  const RunRecord record = read_pairs_csv(source_path("tests/cases/pairs/colour-code.csv"));
  EXPECT_EQ(record.links.size(), 4U);
  EXPECT_EQ(record.flows.size(), 12U);
}

TEST(PairsCsv, MissingColumnIsNamed) {
  EXPECT_THAT(pairs_refusal("src,dst,note\na,b,1\n"), HasSubstr("p.csv:1: this header has no column for the rate"));
  EXPECT_THAT(pairs_refusal("Title\nsrc;gbps\na;1\n"), HasSubstr("p.csv:2: this header has no column for the dest"));
  EXPECT_THAT(pairs_refusal("dst,gbps\na,1\n"), HasSubstr("no column for the source"));
  EXPECT_THAT(pairs_refusal("test,nodes\nx,n[1-2]\n"), HasSubstr("no column for the rate"));
}

TEST(PairsCsv, LastRowCutShortIsNamed) {
  EXPECT_THAT(pairs_refusal("src,dst,gbps\na,b,1\nc,d"), HasSubstr("p.csv:3: has 2 columns"));
}

TEST(PairsCsv, TableWithNothingToJudgeIsRefused) {
  EXPECT_THAT(pairs_refusal(""), HasSubstr("no line is a header"));
  EXPECT_THAT(pairs_refusal("a,b,391\n"), HasSubstr("no line is a header"));
  EXPECT_THAT(pairs_refusal("src,dst,gbps\na,a,1\n"), HasSubstr("p.csv:1: this header has no row"));
  EXPECT_THAT(pairs_refusal("src,dst,gbps\na,b,1\nsrc,dst,MB/s\nb,a,1\n"), HasSubstr("p.csv:3: a second header"));
}

TEST(PairsCsv, CapturedAllPairsFilesReadAsTheyAre) {
  const auto folder = captured_path("perftest");
  if (!folder) {
    GTEST_SKIP() << "the captured files are not beside this checkout";
  }
  for (const auto& [name, nodes, gbps] : {std::tuple{"allpairs-alaska-ib.csv", 16U, 96.34},
                                          {"allpairs-csd3-ib-impi.csv", 56U, 96.13},
                                          {"allpairs-csd3-roce-ompi.csv", 56U, 45.81}}) {
    const RunRecord record = read_pairs_csv(*folder / name);
    EXPECT_EQ(record.links.size(), nodes) << name;
    ASSERT_EQ(record.flows.size(), nodes * (nodes - 1)) << name;
    EXPECT_NEAR(record.flows.front().measured.throughput->rate.value, gbps, 0.01) << name;
  }
}

}  // namespace
}  // namespace fabric_probe
