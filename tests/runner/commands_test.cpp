#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "record/journal.hpp"
#include "runner/run/run_folder.hpp"
#include "support/text.hpp"
#include "tests/mpi/loopback.hpp"
#include "tests/runner/program_fixture.hpp"

namespace fabric_probe {
namespace {

using testing::HasSubstr;

class Commands : public ProgramFixture {
 protected:
  void expect_refusal(const Words& arguments, const std::string& message) const {
    const ProgramOutcome outcome = program(arguments);
    EXPECT_EQ(outcome.code, 64);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(occurrences_in(outcome.err, "\n"), 1) << outcome.err;
  }

  ProbeSettings settings_of_run(const Words& flags) const {
    EXPECT_EQ(program(simulating() + flags + Words{"--out", "run"}).code, 0);
    return read_journal(scratch.path() / "run" / journal_name).header.settings;
  }

  static constexpr const char* default_runs = ".local/state/fabric-probe/runs";
  static constexpr const char* slightly_slow_fabric = R"({"kind": "fabric", "value": 0.93})";
};

TEST_F(Commands, EveryCommandHasHelpWithExamplesThatCannotHang) {
  for (const Words& command : {Words{}, Words{"--per-link"}, Words{"report"}, Words{"baseline"}, Words{"topology"}}) {
    const ProgramOutcome outcome = program(command + Words{"--help"});
    EXPECT_EQ(outcome.code, 0);
    const std::size_t examples = outcome.out.find("Examples:");
    ASSERT_NE(examples, std::string::npos);
    EXPECT_EQ(occurrences_in(outcome.out.substr(examples), "mpirun"), occurrences_in(outcome.out, "mpirun --timeout"));
  }
  EXPECT_THAT(program({"--version"}).out, testing::StartsWith("fabric-probe "));
}

TEST_F(Commands, BadUsageIsOneLineThatNamesTheCause) {
  expect_refusal({"reprot"}, "did you mean 'report'?");
  expect_refusal({"--simulate", "scenario.json"}, "--per-link: is needed");
  expect_refusal(simulating() + Words{"--duration", "60"}, "--duration");
  expect_refusal(simulating() + Words{"--format", "xml"}, "--format: 'xml'");
  expect_refusal(simulating() + Words{"--link", "n9:mlx5_0:1"}, "n9:mlx5_0:1");
  expect_refusal(simulating() + Words{"--baseline", "absent.json"}, "absent.json");
  expect_refusal(simulating() + Words{"--config", "absent.conf"}, "absent.conf");
  expect_refusal({"--per-link", "--simulate", "\033[2J"}, "\\x");
  expect_refusal({"report", "."}, "has no record.jsonl");
  expect_refusal({"report"}, "no saved run");
}

TEST_F(Commands, VerdictIsTheExitCodeAndIsSavedAsPrinted) {
  for (const auto& [faults, code, verdict] : {std::tuple("", 0, "healthy"), std::tuple(lossy_link, 2, "fault"),
                                              std::tuple(R"({"kind": "freeze", "host": "n2"})", 3, "incomplete")}) {
    const ProgramOutcome outcome = program(simulating(faults) + Words{"--format", "json", "--out", "run"});

    EXPECT_EQ(outcome.code, code);
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(nlohmann::json::parse(outcome.out)["verdict"], verdict);
    EXPECT_EQ(contents("run/result.json"), outcome.out);
  }
}

TEST_F(Commands, PipeGetsNoColourAndNoProgress) {
  const ProgramOutcome outcome = program(simulating(lossy_link));

  EXPECT_THAT(outcome.out, HasSubstr("FAULT"));
  EXPECT_EQ(occurrences_in(outcome.out + outcome.err, "\033"), 0);
}

TEST_F(Commands, ConfigFileIsFoundAndFlagsBeatIt) {
  scratch.write(".config/fabric-probe/fabric-probe.conf", "qps = 3\n");
  EXPECT_EQ(settings_of_run({}).queue_pairs, 3);

  environment["XDG_CONFIG_HOME"] =
      scratch.write("xdg/fabric-probe/fabric-probe.conf", "qps = 4\n").parent_path().parent_path();
  EXPECT_EQ(settings_of_run({}).queue_pairs, 4);
  EXPECT_EQ(settings_of_run({"--config", scratch.write("named.conf", "qps = 5\n")}).queue_pairs, 5);
  EXPECT_EQ(settings_of_run({"--qps", "6"}).queue_pairs, 6);
}

TEST_F(Commands, SimulationUsesItsScenariosSeedUnlessToldOtherwise) {
  EXPECT_EQ(settings_of_run({}).seed, 7);
  EXPECT_EQ(settings_of_run({"--seed", "9"}).seed, 9);
  EXPECT_FALSE(exists(".local/state/fabric-probe/port-history.json"));
}

TEST_F(Commands, DryRunPlansWhatARunSendsAndSavesNothing) {
  const ProgramOutcome outcome = program(simulating() + Words{"--dry-run", "--format", "json", "--out", "run"});
  EXPECT_EQ(outcome.code, 0);
  EXPECT_THAT(program(simulating() + Words{"--dry-run"}).out, HasSubstr("n3:mlx5_1:1"));
  EXPECT_FALSE(exists("run") || exists(default_runs));

  const auto plan = nlohmann::json::parse(outcome.out);
  program(simulating() + Words{"--out", "run"});
  const RunRecord record = read_journal(scratch.path() / "run" / journal_name);
  EXPECT_EQ(plan["links"].size(), 8);
  EXPECT_EQ(plan["rounds"][0]["flows"][0]["src"], record.link_id(record.flows.front().plan.sender.link));
  EXPECT_NEAR(plan["estimated_s"].get<double>() / record.end->elapsed.count(), 1, 0.5);
}

TEST_F(Commands, NoRdmaDeviceIsIncompleteAndSaysWhatToDo) {
  scratch.write("sys/class/net/lo/type", "772\n");
  const ProgramOutcome outcome = program({"--per-link", "--sysfs", "sys"});

  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(outcome.err, HasSubstr("no RDMA device"));
  EXPECT_THAT(outcome.err, HasSubstr("--simulate"));
}

TEST_F(Commands, UnwritableRunFolderIsOneWarning) {
  scratch.write("file", "");
  const ProgramOutcome outcome = program(simulating(lossy_link) + Words{"--out", "file/run"});

  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.out, HasSubstr("n1:mlx5_0:1"));
  EXPECT_THAT(outcome.err, HasSubstr("file/run"));
  EXPECT_EQ(occurrences_in(outcome.err, "\n"), 1);
}

TEST_F(Commands, QuotaReachedInMidRunIsOneWarning) {
  const ProgramOutcome outcome = execute(
      Words{"/bin/sh", "-c", R"(ulimit -f 16; exec "$@")", "sh", built("fabric-probe")} + simulating(lossy_link));

  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.out, HasSubstr("n1:mlx5_0:1"));
  EXPECT_EQ(occurrences_in(outcome.err, "cannot save"), 1);
}

TEST_F(Commands, LostOutputIsNotAHealthyExit) {
  const ProgramOutcome outcome =
      execute(Words{"/bin/sh", "-c", R"(exec "$@" >/dev/full)", "sh", built("fabric-probe")} + simulating());

  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(outcome.err, HasSubstr("standard output"));
}

TEST_F(Commands, FailedStartLeavesNoStaleResultForAGate) {
  program(simulating() + Words{"--out", "run"});
  expect_refusal(simulating() + Words{"--out", "run", "--qps", "0"}, "--qps");

  EXPECT_FALSE(exists("run/result.json"));
}

TEST_F(Commands, SecondRunIntoTheSameFolderGoesElsewhere) {
  const auto first_run = RunFolder::claim(scratch.path() / "run");
  scratch.write("run/result.json", "the first run's");

  const ProgramOutcome outcome = program(simulating() + Words{"--out", "run"});

  EXPECT_THAT(outcome.err, HasSubstr("another run"));
  EXPECT_EQ(contents("run/result.json"), "the first run's");
  EXPECT_EQ(program({"report"}).out, outcome.out);
}

TEST_F(Commands, ReportRepeatsTheLatestRunInEveryFormat) {
  program(simulating());
  for (const char* format : {"table", "json", "csv"}) {
    const ProgramOutcome run = program(simulating(lossy_link) + Words{"--format", format});
    const ProgramOutcome report = program({"report", "--format", format});

    EXPECT_EQ(report.code, run.code);
    EXPECT_EQ(report.out, run.out);
  }
}

TEST_F(Commands, ReportJudgesAnewOnlyWhenAsked) {
  program(simulating() + Words{"--out", "run"});
  const auto config = scratch.write(".config/fabric-probe/fabric-probe.conf", "expect-gbps = 800\n");

  EXPECT_EQ(program({"report", "run/record.jsonl"}).code, 0);
  EXPECT_THAT(program({"report", "run", "--config", config}).code, testing::AnyOf(1, 2));
  EXPECT_THAT(program({"report", "run", "--expect-gbps", "800"}).code, testing::AnyOf(1, 2));
}

TEST_F(Commands, ReportReadsATornJournalAsIncomplete) {
  program(simulating() + Words{"--out", "run"});
  const std::string journal = contents("run/record.jsonl");
  scratch.write("run/record.jsonl", journal.substr(0, journal.size() * 2 / 3));

  const ProgramOutcome outcome = program({"report", "run", "--format", "json"});

  EXPECT_EQ(outcome.code, 3);
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["links"].size(), 8);
}

TEST_F(Commands, ReportFindsTheSlowSenderInImportedPairs) {
  std::string table = "src,dst,gbps\n";
  for (const char sender : std::string("abcdef")) {
    for (const char receiver : std::string("abcdef")) {
      table += sender == receiver ? "" : std::string{sender, ',', receiver} + (sender == 'c' ? ",300\n" : ",390\n");
    }
  }
  const auto result =
      nlohmann::json::parse(program({"report", "--pairs", scratch.write("pairs.csv", table), "--format", "json"}).out);

  EXPECT_EQ(result["source"], "imported");
  ASSERT_EQ(result["findings"].size(), 1);
  EXPECT_EQ(result["findings"][0]["links"], nlohmann::json::array({"c"}));
}

TEST_F(Commands, BaselineRevealsAFabricThatIsSlowEverywhere) {
  program(simulating() + Words{"--out", "good"});
  EXPECT_EQ(program({"baseline", "good", "--out", "approved/base.json"}).code, 0);

  EXPECT_EQ(program(simulating(slightly_slow_fabric)).code, 0);
  EXPECT_EQ(program(simulating(slightly_slow_fabric) + Words{"--baseline", "approved/base.json"}).code, 2);
  EXPECT_EQ(program({"report", "--baseline", "none"}).code, 0);
}

TEST_F(Commands, BaselineRefusesAnUnhealthyRunUnlessForced) {
  program(simulating(lossy_link));

  expect_refusal({"baseline", "--out", "base.json"}, "--force");
  EXPECT_FALSE(exists("base.json"));
  EXPECT_EQ(program({"baseline", "--out", "base.json", "--force"}).code, 0);
  EXPECT_TRUE(exists("base.json"));
}

TEST_F(Commands, SimulatedRunNeverBecomesTheDefaultBaseline) {
  program(simulating());

  expect_refusal({"baseline", "--force"}, "is simulated");
  expect_refusal({"baseline", "--out", ".local/state/fabric-probe/runs/../baseline.json"}, "is simulated");
}

class UnderMpirun : public ProgramFixture {
 protected:
  UnderMpirun() { environment["ASAN_OPTIONS"] += ":detect_leaks=0"; }  // Open MPI leaks

  ProgramOutcome mpirun(int ranks, const Words& arguments, const Words& mpirun_options = {}) const {
    return execute(loopback_mpirun() + mpirun_options + Words{"-np", std::to_string(ranks), built("fabric-probe")} +
                   arguments);
  }

  /// n3 fails in its second flow. Flows are long where the test must not see a time-out first.
  ProgramOutcome with_faulty_rank(const std::string& fault, const std::string& flow_s) const {
    return mpirun(3,
                  simulating() + Words{"--out", "run", "--duration", flow_s, "--deadline", "1000"} +
                      Words{":", "-np", "1", built("faulty_rank"), fault},
                  {"--mca", "odls_base_sigkill_timeout", "2"});
  }

  /// Checks what every broken run must leave, and returns the hosts that it names lost.
  Words hosts_lost_in_partial_report() const {
    const auto result = nlohmann::json::parse(contents("run/result.json"));
    EXPECT_EQ(result["verdict"], "incomplete");
    EXPECT_EQ(program({"report", "run", "--format", "json"}).out, contents("run/result.json"));
    EXPECT_THAT(read_journal(scratch.path() / "run" / journal_name).flows, testing::Not(testing::IsEmpty()));
    Words hosts;
    for (const auto& finding : result["findings"]) {
      if (finding["severity"] != "note") {
        EXPECT_EQ(finding["code"], "node-lost");
        hosts = hosts + finding["hosts"].get<Words>();
      }
    }
    return hosts;
  }
};

TEST_F(UnderMpirun, BadFlagIsNamedOnce) {
  const ProgramOutcome outcome = mpirun(3, {"--per-link", "--zebra"});

  EXPECT_EQ(outcome.code, 64);
  EXPECT_EQ(occurrences_in(outcome.err, "--zebra"), 1) << outcome.err;
}

TEST_F(UnderMpirun, HelpIsPrintedOnce) {
  const ProgramOutcome outcome = mpirun(3, {"--per-link", "--help"});

  EXPECT_EQ(outcome.code, 0);
  EXPECT_EQ(occurrences_in(outcome.out, "Usage:"), 1);
}

TEST_F(UnderMpirun, ThreeRanksOnOneMachineAreOneNode) {
  scratch.write("sys/class/net/lo/type", "772\n");
  const ProgramOutcome outcome = mpirun(3, {"--per-link", "--sysfs", "sys", "--out", "run"});

  EXPECT_EQ(outcome.code, 3);
  EXPECT_EQ(occurrences_in(outcome.err, "no RDMA device"), 1) << outcome.err;
  EXPECT_EQ(read_journal(scratch.path() / "run" / journal_name).nodes.size(), 1);
}

TEST_F(UnderMpirun, RanksPlaySimulatedNodes) {
  const ProgramOutcome healthy = mpirun(4, simulating());
  EXPECT_EQ(healthy.code, 0) << healthy.err;
  EXPECT_EQ(occurrences_in(healthy.out + healthy.err, "\033"), 0);  // though the rank's own stdout is a terminal

  const ProgramOutcome faulty = mpirun(4, simulating(lossy_link) + Words{"--format", "json"});
  EXPECT_EQ(faulty.code, 2) << faulty.err;
  EXPECT_EQ(nlohmann::json::parse(faulty.out)["findings"][0]["links"], nlohmann::json::array({"n1:mlx5_0:1"}));
}

TEST_F(UnderMpirun, RanksMustEqualTheScenariosNodes) {
  const ProgramOutcome outcome = mpirun(2, simulating());

  EXPECT_EQ(outcome.code, 64);
  EXPECT_EQ(occurrences_in(outcome.err, "mpirun -np 4"), 1) << outcome.err;
}

TEST_F(UnderMpirun, FrozenRankIsLostAndTheOthersFinish) {
  const ProgramOutcome outcome = with_faulty_rank("freeze", "0.5");

  EXPECT_EQ(outcome.code, 3) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("INCOMPLETE"));
  EXPECT_THAT(hosts_lost_in_partial_report(), testing::ElementsAre("n3"));
  EXPECT_EQ(read_journal(scratch.path() / "run" / journal_name).end->ending, Ending::completed);
}

TEST_F(UnderMpirun, KilledRankIsNamedBeforeMpirunEndsTheJob) {
  with_faulty_rank("die", "30");

  EXPECT_THAT(hosts_lost_in_partial_report(), testing::Contains("n3"));
}

TEST_F(UnderMpirun, SigtermToMpirunOrOneRankLeavesAReport) {
  for (const char* fault : {"stop-mpirun", "stop-self"}) {
    const ProgramOutcome outcome = with_faulty_rank(fault, "30");

    EXPECT_NE(outcome.code, 0);
    EXPECT_THAT(outcome.out, HasSubstr("INCOMPLETE")) << fault;
    EXPECT_THAT(hosts_lost_in_partial_report(), testing::IsEmpty());
  }
}

}  // namespace
}  // namespace fabric_probe
