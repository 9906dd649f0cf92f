#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "probes/far_end/management_port.hpp"
#include "support/input.hpp"
#include "tests/common/refusal.hpp"
#include "tests/runner/program_fixture.hpp"

namespace fabric_probe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class SwitchesCommand : public ProgramFixture {
 protected:
  /// Each of four leaves has ports 1 and 2 on two spines.
  SwitchesCommand() {
    std::string plan = "switch,switch_port,peer_switch,peer_port,label\n";
    for (int cable = 0; cable < 8; ++cable) {
      plan += fmt::format("leaf{0},swp{1},spine{1},swp{0},U-{2}\n", cable / 2, cable % 2 + 1, cable);
    }
    scratch.write("plan.csv", plan);
  }

  static std::string sample(const char* name) { return source_path("tests/runner/switch_files") / name; }

  /// "severity code place direction" for each finding.
  std::vector<std::string> findings_of(const Words& arguments) {
    const ProgramOutcome run = program(arguments + Words{"--format", "json"});
    EXPECT_LT(run.code, 4) << run.err;
    result = nlohmann::json::parse(run.out);
    std::vector<std::string> lines;
    for (const nlohmann::json& finding : result["findings"]) {
      const auto text = [](const nlohmann::json& value) { return value.is_string() ? value.get<std::string>() : "-"; };
      lines.push_back(fmt::format("{} {} {} {}", text(finding["severity"]), text(finding["code"]),
                                  text(finding["links"].empty() ? finding["part"] : finding["links"][0]),
                                  text(finding["direction"])));
    }
    return lines;
  }

  /// Two tables of the plan's sixteen ports. `later` gives the errors of a port, which had 100 before.
  std::vector<std::string> findings_of_tables(const std::function<int(const std::string&)>& later,
                                              std::uint64_t packets = 1'000'000) {
    std::string before = "Switch;Interface;ifInErrors;ifHCInUcastPkts\r\n";
    std::string after = before;
    for (int cable = 0; cable < 8; ++cable) {
      for (const std::string& port : {fmt::format("leaf{};swp{}", cable / 2, cable % 2 + 1),
                                      fmt::format("spine{};swp{}", cable % 2 + 1, cable / 2)}) {
        before += port + ";100;0\r\n";
        after += fmt::format("{};{};{}\r\n", port, later(port), packets);
      }
    }
    scratch.write("before.csv", before);
    scratch.write("after.csv", after);
    return findings_of({"switches", "after.csv", "--before", "before.csv", "--fabric-map", "plan.csv"});
  }

  std::string refusal_of_dump(const std::string& text) {
    scratch.write("dump", text);
    const ProgramOutcome run = program({"switches", "dump"});
    EXPECT_EQ(run.code, 64) << text;
    return run.err;
  }

  nlohmann::json result;
};

TEST_F(SwitchesCommand, ATableOfErrorRatesNamesTheHostsLink) {
  EXPECT_THAT(findings_of({"switches", sample("ber-table.csv")}), ElementsAre("suspect weak-signal n02:mlx5_0:1 rx"));
  EXPECT_EQ(result["links"][0]["status"], "ok");
  EXPECT_EQ(result["links"][1]["status"], "suspect");
  EXPECT_EQ(result["links"][1]["switch_port"], "leaf1");
}

TEST_F(SwitchesCommand, DiagnetsDatabaseGivesGrowthAndWidthAndItsOldCountsAreHistory) {
  EXPECT_THAT(findings_of({"switches", sample("ibdiagnet2.db_csv")}),
              UnorderedElementsAre("fault lossy MF0;leaf1:MQM9700/U1:p34--spine1, row 2:p2 tx",
                                   "fault low-rate MF0;leaf1:MQM9700/U1:p35--spine1, row 2:p3 both"));
  EXPECT_EQ(result["links"][0]["id"], "n1:mlx5_0:1");
}

TEST_F(SwitchesCommand, SamplesInOneTableAreItsTwoReadings) {
  EXPECT_THAT(findings_of({"switches", sample("ufm-samples.csv")}),
              ElementsAre("fault flapping 0x00000000000000a1:p34 both"));
}

TEST_F(SwitchesCommand, PortsWithUnknownFarEndsAreJudgedHoweverManyThereAre) {
  for (int ports = 1; ports <= 40; ++ports) {
    std::string table = "timestamp,Node_GUID,Port_Number,Link_Down_IB\n";
    for (int port = 1; port <= ports; ++port) {
      table += fmt::format("1767225600000000,0x00000000000000a1,{0},1\n1767225900000000,0x00000000000000a1,{0},{1}\n",
                           port, port == ports ? 4 : 1);
    }
    scratch.write("samples.csv", table);
    EXPECT_THAT(findings_of({"switches", "samples.csv"}),
                ElementsAre(fmt::format("fault flapping 0x00000000000000a1:p{} both", ports)));
  }
}

TEST_F(SwitchesCommand, OneReadingOfCountsAccusesNothingAndACountBelowItsThresholdIsNotZero) {
  EXPECT_THAT(findings_of({"switches", sample("ibqueryerrors.txt")}),
              ElementsAre("note lossy leaf1:p34--spine1:p2 tx"));
  EXPECT_EQ(result["switch_links"][0]["status"], "untested");

  const std::string text = read_text(sample("ibqueryerrors.txt"), mebibyte);
  scratch.write("clean.txt", text.substr(text.find("## Summary")));
  EXPECT_THAT(findings_of({"switches", sample("ibqueryerrors.txt"), "--before", "clean.txt"}),
              ElementsAre("suspect lossy leaf1:p34--spine1:p2 tx"));
  EXPECT_THAT(result["findings"][0]["evidence"].dump(), HasSubstr("symbol_error +440"));

  scratch.write("part.txt", edited(text.substr(text.find("## Summary")), "131 ports", "8 ports"));
  EXPECT_THAT(findings_of({"switches", sample("ibqueryerrors.txt"), "--before", "part.txt"}),
              ElementsAre(HasSubstr("note")));
}

TEST_F(SwitchesCommand, ErrorsAreJudgedAgainstTraffic) {
  const auto one_bad_port = [](const std::string& port) { return port == "spine2;swp3" ? 150 : 100; };
  EXPECT_THAT(findings_of_tables(one_bad_port), ElementsAre("fault lossy leaf3:swp2--spine2:swp3 tx"));
  EXPECT_EQ(result["findings"][0]["ends"][0]["switch"], "leaf3");
  EXPECT_THAT(result["findings"][0]["labels"].dump(), HasSubstr("U-7"));
  EXPECT_THAT(findings_of_tables(one_bad_port, 1'000'000'000), ElementsAre(HasSubstr("suspect lossy")));
  EXPECT_THAT(findings_of_tables(one_bad_port, 1'000'000'000'000), ElementsAre(HasSubstr("note lossy")));
}

TEST_F(SwitchesCommand, ErrorsAreJudgedAgainstLikePorts) {
  EXPECT_THAT(findings_of_tables([](const std::string& port) { return port == "leaf0;swp1" ? 9000 : 150; }),
              ElementsAre("fault lossy leaf0:swp1--spine1:swp0 tx", "suspect lossy - -"));
  EXPECT_THAT(findings_of_tables([](const std::string& port) { return port.starts_with("spine1") ? 900 : 100; }),
              ElementsAre("fault lossy spine1 -"));
}

TEST_F(SwitchesCommand, CountersThatFellAreNotCovered) {
  EXPECT_THAT(findings_of_tables([](const std::string&) { return 30; }), IsEmpty());
  EXPECT_EQ(result["verdict"], "incomplete");
  EXPECT_THAT(result["not_covered"].dump(), HasSubstr("wrong order"));
}

TEST_F(SwitchesCommand, AnUnknownOrCutDumpIsRefusedWithItsCause) {
  EXPECT_THAT(refusal_of_dump("src,dst,gbps\nn1,n2,390\n"), HasSubstr("dump: is not a reading of switch ports"));
  EXPECT_THAT(refusal_of_dump("switch,port,ifInErrors\na,1,lots\n"), HasSubstr("dump:2: 'lots' is not a value for"));
  for (const char* name : {"ibqueryerrors.txt", "ibdiagnet2.db_csv", "ufm-samples.csv"}) {
    const std::string text = read_text(sample(name), mebibyte);
    EXPECT_THAT(refusal_of_dump(text.substr(0, text.size() - 20)), HasSubstr("truncated")) << name;
  }
  EXPECT_EQ(program({"switches", "--before", "dump"}).code, 64);
}

TEST_F(SwitchesCommand, EveryFormatNamesTheCable) {
  for (const char* format : {"table", "csv", "html", "prometheus"}) {
    const ProgramOutcome run = program({"switches", sample("ufm-samples.csv"), "--format", format});
    EXPECT_EQ(run.code, 2) << format;
    EXPECT_THAT(run.out, HasSubstr("0x00000000000000a1:p34")) << format;
  }
}

TEST_F(SwitchesCommand, ASavedReadingIsFurtherEvidenceForARun) {
  scratch.write("run.json", R"({"nodes": 8, "rails": 1, "nodes_per_leaf": 4, "adaptive_routing": true})");
  ASSERT_EQ(program({"--per-link", "--simulate", "run.json", "--out", "run"}).code, 0);
  scratch.write("rates.csv", "switch,port,effective_ber\nleaf0-0,6,1e-9\nleaf0-1,6,0\nleaf0-1,11,1e-9\n");
  EXPECT_THAT(findings_of({"report", "run", "--switches", "rates.csv"}),
              testing::IsSupersetOf({"suspect weak-signal leaf0-1/1 tx", "suspect weak-signal n0:mlx5_0:1 tx"}));
}

TEST(ManagementKey, IsTheLastOneThatIsNotAComment) {
  EXPECT_EQ(management_key_in("#m_key=0x01\nCA=mlx5_0\nm_key=0x00000000DEADBEEF\nsa_key=2\n"), 0xdeadbeefU);
  EXPECT_EQ(management_key_in("#m_key=0x01\n"), 0U);
}

}  // namespace
}  // namespace fabric_probe
