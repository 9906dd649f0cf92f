#include "diagnosis/diagnose.hpp"
#include "record/physical.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

std::string dim_lane_cluster(const std::string& loss_db, const std::string& fields = R"("root": true)") {
  return small_cluster(on_bad_link("dim-lane", R"("value": )" + loss_db), fields);
}

/// A healthy run, judged as if every port had given these readings.
RunResult healthy_run_reading(const PhysicalReading& start, const PhysicalReading& end) {
  RunRecord record = simulate_run(small_cluster("")).record;
  for (TakenSnapshot& taken : record.snapshots) {
    for (PortSnapshot& port : taken.snapshot.ports) {
      port.physical = std::make_shared<const PhysicalReading>(taken.moment == Moment::start ? start : end);
    }
  }
  return diagnose(record);
}

TEST(DimLane, JoinsTheSlowFindingThatItCauses) {
  Answer answer = link_answer(FindingCode::slow, Direction::rx);
  answer.mentions = {"lane 3 receives 5.0 dB less", "serial SIM", "(PLR) during the run", "swap the fibre"};
  EXPECT_TRUE(only_finding_is(judge_scenario(dim_lane_cluster("5")), answer));
}

TEST(DimLane, JoinsTheLossyFindingOnEthernet) {
  Answer answer = link_answer(FindingCode::lossy, Direction::rx);
  answer.mentions = {"lane 3"};
  EXPECT_TRUE(only_finding_is(judge_scenario(dim_lane_cluster("4.4", R"("root": true, "network": "roce")")), answer));
}

TEST(DimLane, IsFoundBeforeItCostsBandwidth) {
  EXPECT_TRUE(
      only_finding_is(judge_scenario(dim_lane_cluster("4.2")), link_answer(FindingCode::weak_signal, Direction::rx)));
}

TEST(DimLane, WhoseErrorsAreFewAndAllCorrectedIsHealthy) {
  EXPECT_TRUE(is_healthy(judge_scenario(dim_lane_cluster("2.1"))));
}

TEST(DimLane, WithoutRootIsASlowLinkWhoseRatesAreToBeRead) {
  Answer answer = link_answer(FindingCode::slow, Direction::rx);
  answer.mentions = {"as root"};
  EXPECT_TRUE(only_finding_is(judge_scenario(dim_lane_cluster("5", "")), answer));
}

TEST(PhysicalReadings, OldErrorsAndTheDarkHalfOfATwinPortBlameNoWorkingLink) {
  PhysicalReading start{.taken = UtcTime{},
                        .module = ModuleReading{.rx_mw = {1, 1, 1, 1, 0, 0, 0, 0}},
                        .errors = BitErrors{.effective_ber = 1e-9, .effective_errors = 5000},
                        .uncollected = {{"ethtool statistics", "no interface"}}};
  PhysicalReading end = start;
  end.taken = UtcTime{std::chrono::seconds(1)};
  const RunResult result = healthy_run_reading(start, end);
  EXPECT_TRUE(is_healthy(result));
  EXPECT_EQ(std::ranges::count(result.not_covered, "no interface", &Gap::why), 1);
  EXPECT_EQ(std::ranges::count(result.not_covered, "bit error rates below 7.5e-12", &Gap::what), 1);

  end.errors->effective_errors = 100;  // cleared meanwhile
  EXPECT_TRUE(is_healthy(healthy_run_reading(start, end)));

  end.errors->effective_errors = 9000;
  Answer everywhere = wide_answer(FindingCode::lossy, Scope::fabric);
  everywhere.severity = Severity::suspect;
  EXPECT_TRUE(only_finding_is(healthy_run_reading(start, end), everywhere));
}

/// A healthy run in which one port alone gave a reading, the same at both ends of the run.
RunResult healthy_run_with_one_reading(PhysicalReading reading) {
  RunRecord record = simulate_run(small_cluster("")).record;
  for (TakenSnapshot& taken : record.snapshots) {
    if (taken.node == 1) {
      reading.taken = UtcTime{std::chrono::seconds(taken.moment == Moment::start ? 0 : 5)};
      taken.snapshot.ports.at(0).physical = std::make_shared<const PhysicalReading>(reading);
    }
  }
  return diagnose(record);
}

TEST(PhysicalReadings, TheRulesForSavedFilesServeLiveRuns) {
  const RunResult without = healthy_run_with_one_reading({});
  ASSERT_TRUE(is_healthy(without));
  const auto expect = [&](const PhysicalReading& reading, FindingCode code, Severity severity) {
    const RunResult result = healthy_run_with_one_reading(reading);
    EXPECT_EQ(result.findings.size(), without.findings.size() + 1);
    const auto finding = std::ranges::find(result.findings, code, &Finding::code);
    ASSERT_NE(finding, result.findings.end());
    EXPECT_EQ(finding->severity, severity) << finding->summary;
    EXPECT_EQ(finding->links.size(), 1U);
  };
  expect({.status_opcode = 15, .errors = BitErrors{.raw_ber = 3e-5}}, FindingCode::weak_signal, Severity::suspect);
  expect({.status_opcode = 25}, FindingCode::low_rate, Severity::suspect);
  expect({.errors = BitErrors{.raw_ber = 4e-4, .effective_ber = 0}}, FindingCode::lossy, Severity::suspect);
  expect({.module = ModuleReading{.temperature_c = 72, .temperature_limits = {.high_warning = 70}}},
         FindingCode::weak_signal, Severity::note);
  // Link-downs before the run may be those of a cable that has since been replaced.
  expect({.errors = BitErrors{.since_clear = Seconds{36000}, .link_downs = 7}}, FindingCode::flapping, Severity::note);
}

}  // namespace
}  // namespace fabric_probe
