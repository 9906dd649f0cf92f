#include <gmock/gmock.h>

#include "diagnosis/audits/audits.hpp"
#include "diagnosis/far_end_evidence.hpp"
#include "record/far_end.hpp"
#include "tests/diagnosis/record_builder.hpp"

namespace fabric_probe {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class FarEndEvidence : public testing::Test {
 protected:
  FarEndEvidence() { built.map_leaves(4); }

  /// At the far end of n1's rail 0.
  void count_at_switch(const char* name, std::uint64_t before, std::uint64_t after) {
    for (const auto& [moment, count] : {std::pair(Moment::start, before), std::pair(Moment::end, after)}) {
      built.port_snapshot(1, 0, moment).far_end = std::make_shared<const FarEndReading>(
          FarEndReading{.place = SwitchPort{"leaf0-0", 2},
                        .counters = {{counter_named(DriverFamily::other, CounterGroup::port, name), count}}});
    }
  }

  void accuse(FindingCode code, std::optional<Direction> direction = {}) {
    blames.push_back({{.code = code, .severity = Severity::fault, .direction = direction}, {built.link(1, 0)}});
  }

  void let_ports_report_the_map() {
    for (LinkIndex link = 0; link < built.record.links.size(); ++link) {
      const Link& mapped = built.record.links[link];
      built.node(static_cast<int>(mapped.node)).ports[mapped.port].neighbour = {
          "MF0;" + mapped.switch_port->switch_name, mapped.switch_port->port};
    }
  }

  void judge() { add_far_end_evidence(built.record, blames, gaps); }

  RecordBuilder built{8, 2};
  std::vector<Blame> blames;
  std::vector<Gap> gaps;
};

TEST_F(FarEndEvidence, DamageAtTheSwitchGivesTheTransmitDirection) {
  count_at_switch("symbol_error", 5, 22);
  accuse(FindingCode::flapping);
  judge();
  ASSERT_EQ(blames.size(), 1U);
  EXPECT_THAT(blames[0].finding.evidence, ElementsAre(AllOf(HasSubstr("leaf0-0:p2"), HasSubstr("symbol_error +17"))));
  EXPECT_EQ(blames[0].finding.direction, Direction::tx);
}

TEST_F(FarEndEvidence, DirectionThatFlowsShowedStands) {
  count_at_switch("symbol_error", 0, 1);
  accuse(FindingCode::lossy, Direction::rx);
  judge();
  EXPECT_EQ(blames.at(0).finding.direction, Direction::rx);
}

TEST_F(FarEndEvidence, SaturatedCounterIsNotCalledClean) {
  count_at_switch("symbol_error", 65535, 65535);
  accuse(FindingCode::slow);
  judge();
  EXPECT_THAT(blames.at(0).finding.evidence, ElementsAre(HasSubstr("symbol_error unknown (saturated)")));
  EXPECT_FALSE(blames[0].finding.direction);
}

TEST_F(FarEndEvidence, DamageOnALinkThatPassedIsOnlyANote) {
  count_at_switch("port_rcv_errors", 0, 3);
  judge();
  ASSERT_EQ(blames.size(), 1U);
  EXPECT_EQ(blames[0].finding.severity, Severity::note);
  EXPECT_THAT(blames[0].finding.evidence, ElementsAre(HasSubstr("port_rcv_errors +3")));
}

TEST_F(FarEndEvidence, OldErrorsWaitsAndOtherNamesForTheSameSwitchSayNothing) {
  let_ports_report_the_map();
  count_at_switch("symbol_error", 900, 900);
  judge();
  count_at_switch("port_xmit_wait", 0, 1'000'000);
  judge();
  EXPECT_THAT(blames, IsEmpty());
  EXPECT_THAT(gaps, IsEmpty());
}

TEST_F(FarEndEvidence, StaleMapIsANoteAndNotMiscabling) {
  let_ports_report_the_map();
  std::swap(built.record.links[built.link(1, 0)].switch_port, built.record.links[built.link(1, 1)].switch_port);
  count_at_switch("symbol_error", 0, 0);
  EXPECT_THAT(audit_hosts(built.record, nullptr).blames, IsEmpty());
  judge();
  ASSERT_EQ(blames.size(), 1U);
  EXPECT_EQ(blames[0].finding.severity, Severity::note);
  EXPECT_THAT(blames[0].culprits, ElementsAre(built.link(1, 0), built.link(1, 1)));
  EXPECT_THAT(blames[0].finding.evidence.at(0),
              HasSubstr("reports MF0;leaf0-0:p2 at its far end, where the map has leaf1-0:p2"));
}

TEST_F(FarEndEvidence, MissingPrivilegeIsOneGapThatFailsNothing) {
  for (int node = 0; node < 8; ++node) {
    built.port_snapshot(node, 0, Moment::start).far_end =
        std::make_shared<const FarEndReading>(FarEndReading{.unread_reason = "needs root"});
  }
  judge();
  ASSERT_EQ(gaps.size(), 1U);
  EXPECT_THAT(gaps[0].what, HasSubstr("switch-side counters"));
  EXPECT_FALSE(gaps[0].expected);
}

TEST_F(FarEndEvidence, MapOfWholeHostsDoesNotShowThatASparePortIsCabled) {
  for (Link& link : built.record.links) {
    link.switch_port = {"rack" + std::to_string(link.node / 4)};
  }
  for (int node = 1; node < 8; ++node) {
    built.set_state(node, 1, PortState::down);
  }
  for (const Blame& blame : audit_hosts(built.record, nullptr).blames) {
    EXPECT_EQ(blame.finding.severity, Severity::note) << blame.finding.summary;
  }
}

}  // namespace
}  // namespace fabric_probe
