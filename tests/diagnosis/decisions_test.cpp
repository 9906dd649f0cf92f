#include "diagnosis/decisions.hpp"

#include <gmock/gmock.h>

#include "tests/diagnosis/record_builder.hpp"

namespace fabric_probe {
namespace {

class Decisions : public testing::Test {
 protected:
  Finding& finding() { return result.findings.front(); }
  ReturnDecision on_return() const { return decide_return(built.record, result, 0); }

  RecordBuilder built{1, 1};
  RunResult result{.links = {{.id = "n0:mlx5_0:1", .host = "n0", .status = LinkStatus::degraded}},
                   .findings = {{.code = FindingCode::lossy,
                                 .cause_class = CauseClass::hardware,
                                 .severity = Severity::fault,
                                 .links = {"n0:mlx5_0:1"},
                                 .hosts = {"n0"}}}};
};

TEST_F(Decisions, AConfirmedHardwareFaultDrainsTheHostAndReturnsThePart) {
  const SchedulingDecision decision = decide_scheduling(result);
  ASSERT_EQ(decision.excluded.size(), 1U);
  EXPECT_EQ(decision.excluded[0].host, "n0");
  EXPECT_THAT(decision.excluded[0].drain_for, testing::ElementsAre(&finding()));
  EXPECT_TRUE(on_return().recommended);
}

TEST_F(Decisions, ASimulatedFaultJustifiesNoReturn) {
  result.source = Source::simulated;
  EXPECT_FALSE(on_return().recommended);
  EXPECT_TRUE(on_return().hardware_fault_confirmed);
}

TEST_F(Decisions, ASuspectCostsNeitherHostNorPart) {
  finding().severity = Severity::suspect;
  EXPECT_TRUE(decide_scheduling(result).excluded.empty());
  EXPECT_FALSE(on_return().recommended);
}

TEST_F(Decisions, AFaultThatMayLieElsewhereCostsNeitherHostNorPart) {
  finding().candidates = {"n0:mlx5_0:1", "leaf0-0"};
  EXPECT_TRUE(decide_scheduling(result).excluded.empty());
  EXPECT_EQ(decide_scheduling(result).faults_outside_hosts, 1U);
  EXPECT_FALSE(on_return().recommended);
  EXPECT_THAT(on_return().why, testing::HasSubstr("leaf0-0"));
}

}  // namespace
}  // namespace fabric_probe
