#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/runner/program_fixture.hpp"

namespace fabric_probe {
namespace {

using testing::HasSubstr;
using testing::Not;

class TriageCommand : public ProgramFixture {
 protected:
  TriageCommand() {
    for (const std::string host : {"1", "2", "3"}) {
      std::string text =
          fmt::format("gpu{0}:57:59 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB ; OOB eth0:192.0.2.{0}<0>\n", host);
      if (host != "3") {
        text += "gpu" + host +
                ":57:59 [0] NCCL WARN NET/IB : Got completion from peer 192.0.2.3<9> with error 12, opcode 0\n";
      }
      scratch.write("logs/gpu" + host + ".log", text);
    }
    scratch.write("logs/empty.err", "");
  }

  ProgramOutcome shell(const std::string& command) const {
    return execute({"/bin/sh", "-c", command, built("fabric-probe")});
  }
};

TEST_F(TriageCommand, ReadsFoldersArchivesAndStandardInputAlike) {
  for (const char* command : {"$0 triage logs", "cat logs/* | $0 triage -", "cat logs/* | gzip | $0 triage -",
                              "tar czf all.tgz logs && $0 triage all.tgz", "gzip logs/gpu1.log && $0 triage logs/*",
                              "tar czf nested.tgz logs && $0 triage nested.tgz"}) {
    const ProgramOutcome outcome = shell(command);
    EXPECT_EQ(outcome.code, 1) << command << outcome.err;
    EXPECT_THAT(outcome.out, testing::StartsWith("SUSPECT  retries-exceeded: gpu3:mlx5_0:1")) << command;
    EXPECT_THAT(outcome.out,
                HasSubstr(" mpirun --timeout 120 -H gpu3,gpu1,gpu2 fabric-probe --per-link --link gpu3:mlx5_0:1\n"));
  }
}

TEST_F(TriageCommand, RedactsEveryFormat) {
  for (const char* format : {"table", "json", "csv"}) {
    const std::string out = program({"triage", "logs", "--redact", "--format", format}).out;
    EXPECT_THAT(out, HasSubstr("anonhost3:mlx5_0:1"));
    EXPECT_THAT(out, Not(testing::ContainsRegex("gpu[123]|192\\.0\\.2")));
  }
}

TEST_F(TriageCommand, AMapNamesTheSwitchPortAndRedactionHidesIt) {
  scratch.write("plan.csv", "host,device,switch,switch_port\ngpu3,mlx5_0,leaf7,13\n");
  scratch.write("logs/slurm.out", "srun: error: spare[8-9]: tasks 3-4: Exited with exit code 1\n");
  EXPECT_THAT(program({"triage", "logs", "--fabric-map", "plan.csv"}).out,
              testing::AllOf(HasSubstr("leaf7:p13"), HasSubstr("spare[8-9]")));
  EXPECT_THAT(program({"triage", "logs", "--fabric-map", "plan.csv", "--redact"}).out,
              testing::AllOf(HasSubstr(":p13"), Not(testing::ContainsRegex("leaf7|spare"))));
}

TEST_F(TriageCommand, ACauseWithNoLinkHasARowInCsv) {
  scratch.write("syslog", "Jun 26 06:14:00 gpu3 kernel: Out of memory: Killed process 57 (python)\n");
  EXPECT_THAT(program({"triage", "logs", "syslog", "--format", "csv"}).out,
              testing::ContainsRegex("\nimported,,gpu3,{16}out-of-memory\n"));
}

TEST_F(TriageCommand, ACutGzipGivesWhatCouldBeReadAndSaysSo) {
  for (const char* command :
       {"(cat logs/*; seq 2000) | gzip | head -c 1500 > cut.log.gz; $0 triage cut.log.gz",
        "seq 90000 > logs/z.txt; tar cf - logs/gpu* logs/z.txt | gzip | head -c 3000 > cut.tgz; $0 triage cut.tgz"}) {
    const ProgramOutcome cut = shell(command);
    EXPECT_EQ(cut.code, 3) << command << cut.err;
    EXPECT_THAT(cut.out, testing::AllOf(HasSubstr("retries-exceeded: gpu3:mlx5_0:1"), HasSubstr("cut short")))
        << command;
  }
  const ProgramOutcome header = shell("gzip < logs/gpu1.log | head -c 10 > header.gz; $0 triage header.gz");
  EXPECT_EQ(header.code, 64);
  EXPECT_THAT(header.err, testing::AllOf(HasSubstr("header.gz"), HasSubstr("cut short")));
}

TEST_F(TriageCommand, SlurmGetsTheSuspectsToExcludeAndNothingToDrain) {
  const ProgramOutcome exclude = program({"triage", "logs", "--slurm", "exclude"});
  EXPECT_EQ(exclude.out, "gpu3\n");
  EXPECT_EQ(exclude.code, 1);
  const ProgramOutcome drain = program({"triage", "logs", "--slurm", "drain"});
  EXPECT_EQ(drain.out, "");
  EXPECT_THAT(drain.err, HasSubstr("confirms no fault"));
}

TEST_F(TriageCommand, SaysWhatItCouldNotRead) {
  scratch.write("letter.txt", "Dear reader,\n");
  EXPECT_EQ(program({"triage", "letter.txt"}).code, 3);
  EXPECT_EQ(program({"triage", "logs/empty.err"}).code, 3);
  const ProgramOutcome cut = shell("(cat logs/gpu3.log; seq 100000) | gzip | head -c 100000 | $0 triage -");
  EXPECT_EQ(cut.code, 3);
  EXPECT_THAT(cut.out, HasSubstr("damaged"));
  for (const Words& words :
       {Words{}, Words{"absent.log"}, Words{"logs", "--similarity", "2"}, Words{"logs", "--run", "absent"}}) {
    EXPECT_EQ(program(Words{"triage"} + words).code, 64);
  }
}

}  // namespace
}  // namespace fabric_probe
