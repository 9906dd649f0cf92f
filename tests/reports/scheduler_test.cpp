#include "reports/scheduler.hpp"

#include <gtest/gtest.h>

#include <sstream>

#include "diagnosis/decisions.hpp"

namespace fabric_probe {
namespace {

Finding lossy_port_of(const std::string& host, const std::string& port = "mlx5_3:1") {
  return {.code = FindingCode::lossy,
          .severity = Severity::fault,
          .links = {host + ":" + port},
          .hosts = {host},
          .direction = Direction::tx};
}

std::string slurm_answer_for(std::vector<Finding> findings, SlurmAnswer answer, Source source = Source::measured) {
  std::ostringstream out;
  const RunResult result{.source = source, .node_count = 8, .findings = std::move(findings)};
  write_slurm_answer(out, result, decide_scheduling(result), answer);
  return out.str();
}

TEST(SlurmAnswers, EachFaultyHostGetsOneCommandWithItsOwnReason) {
  const std::vector findings{lossy_port_of("n10"), lossy_port_of("n9.example.com"), lossy_port_of("n10", "mlx5_0:1")};
  EXPECT_EQ(slurm_answer_for(findings, SlurmAnswer::exclude), "n[9-10]\n");
  EXPECT_EQ(slurm_answer_for(findings, SlurmAnswer::drain),
            "scontrol update NodeName=n9 State=DRAIN Reason='fabric-probe: lossy mlx5_3:1 tx'\n"
            "scontrol update NodeName=n10 State=DRAIN Reason='fabric-probe: lossy mlx5_3:1 tx; lossy mlx5_0:1 tx'\n");
  EXPECT_EQ(slurm_answer_for({findings[0]}, SlurmAnswer::reason), "fabric-probe: n10 lossy mlx5_3:1 tx\n");
}

TEST(SlurmAnswers, SuspectsAndFaultsOutsideAHostNameNobody) {
  std::vector findings(5, lossy_port_of("n1"));
  findings[0].severity = Severity::suspect;
  findings[1].scope = Scope::path;
  findings[2].scope = Scope::network_switch;
  findings[3].scope = Scope::rail;
  findings[4].scope = Scope::fabric;
  for (const SlurmAnswer answer : {SlurmAnswer::exclude, SlurmAnswer::reason, SlurmAnswer::drain}) {
    EXPECT_EQ(slurm_answer_for(findings, answer), "");
  }
}

TEST(SlurmAnswers, OneJobsSettingExcludesTheHostButDoesNotDrainIt) {
  Finding finding = lossy_port_of("n1");
  finding.code = FindingCode::nccl_hca_mismatch;
  EXPECT_EQ(slurm_answer_for({finding}, SlurmAnswer::exclude), "n1\n");
  EXPECT_EQ(slurm_answer_for({finding}, SlurmAnswer::drain), "");
}

TEST(SlurmAnswers, OddNamesCannotReachOtherNodesOrTheShell) {
  for (const char* host : {"ALL", "all.example.com", "n[1-9]", "a,b", "n1~2", "n1 State=DOWN", "$(id)", "-n", ""}) {
    EXPECT_EQ(slurm_answer_for({lossy_port_of(host)}, SlurmAnswer::exclude), "") << host;
    EXPECT_EQ(slurm_answer_for({lossy_port_of(host)}, SlurmAnswer::drain), "") << host;
  }
  EXPECT_EQ(slurm_answer_for({lossy_port_of("n1", "x'\n$(id)")}, SlurmAnswer::drain),
            "scontrol update NodeName=n1 State=DRAIN Reason='fabric-probe: lossy x____id_ tx'\n");
}

TEST(SlurmAnswers, SimulatedCommandsAreComments) {
  EXPECT_TRUE(
      slurm_answer_for({lossy_port_of("n1")}, SlurmAnswer::drain, Source::simulated).starts_with("# simulated"));
  EXPECT_TRUE(slurm_answer_for({lossy_port_of("n1")}, SlurmAnswer::reason, Source::simulated).starts_with("[simul"));
}

}  // namespace
}  // namespace fabric_probe
