#include "diagnosis/local/local_check.hpp"

#include <gtest/gtest.h>

#include <sstream>

#include "tests/diagnosis/record_builder.hpp"

namespace fabric_probe {
namespace {

using namespace std::chrono_literals;

/// One healthy node of four rails, checked again and again. Its state goes through the stored form each time.
class LocalChecks : public testing::Test {
 protected:
  /// The verdict, then the severity, code and scope of each finding.
  std::string check_after(std::chrono::milliseconds pause) {
    node.record.header.started += pause;
    RunRecord at_rest = node.record;
    std::erase_if(at_rest.snapshots, [](const TakenSnapshot& taken) { return taken.moment == Moment::end; });
    LocalCheck check = check_local_node(at_rest, state);
    std::ostringstream stored;
    write_local_state(stored, check.state);
    state = parse_local_state(stored.str(), "state");
    result = std::move(check.result);
    std::string text(name_of(result.verdict));
    for (const Finding& finding : result.findings) {
      for (const std::string_view word : {name_of(finding.severity), name_of(finding.code), name_of(finding.scope)}) {
        text.append(" ").append(word);
      }
    }
    return text;
  }

  std::uint64_t& count(std::string_view name) { return node.counter(0, 2, Moment::start, name).count; }
  AerCounts& adapter_errors() { return *node.hop_sample(0, RecordBuilder::adapter_pci(2), Moment::start).aer; }
  bool says(std::string_view words) const { return result.findings.at(0).summary.find(words) != std::string::npos; }

  RecordBuilder node{1, 4};
  std::optional<LocalState> state;
  RunResult result;
};

TEST_F(LocalChecks, TotalsFromBeforeTheFirstCheckAreNoEvents) {
  count("link_downed") = 7;
  count("packet_seq_err") = 1'000'000;
  adapter_errors().fatal = 1;
  EXPECT_EQ(check_after(0s), "healthy");
  EXPECT_EQ(result.links[2].retries_per_s, std::nullopt);
  EXPECT_EQ(check_after(60s), "healthy");
  EXPECT_EQ(result.links[2].retries_per_s, 0);
  EXPECT_EQ(result.links[2].status, LinkStatus::ok);
  EXPECT_FALSE(result.links[2].tx || result.links[2].rx || result.links[2].latency);
}

TEST_F(LocalChecks, PausesAreAStormOnlyWhereTheyTakeMostOfTheTime) {
  const auto check_with = [&](std::chrono::seconds pause, std::uint64_t paused_us, std::uint64_t discards) {
    const InterfaceReading port{"eth2",
                                {.pfc = priority_bit(3)},
                                {{EthernetEvent::pause_us_sent, 3, paused_us},
                                 {EthernetEvent::discards, 3, discards},
                                 {EthernetEvent::discards, 0, paused_us}}};
    node.port_snapshot(0, 2, Moment::start).flow_control =
        std::make_shared<const FlowControlReading>(FlowControlReading{.interfaces = {port}});
    return check_after(pause);
  };
  EXPECT_EQ(check_with(0s, 500'000'000, 900), "healthy");
  EXPECT_EQ(check_with(60s, 520'000'000, 902), "healthy");
  EXPECT_EQ(check_with(2s, 521'900'000, 902), "healthy");
  EXPECT_EQ(check_with(60s, 570'000'000, 902), "suspect suspect pause-storm link");
  EXPECT_EQ(check_with(25h, 570'000'000, 1000), "suspect suspect lossy link note pause-storm link");
  EXPECT_EQ(result.findings.front().cause_class, CauseClass::config);
}

TEST_F(LocalChecks, OnePortWithoutPfcIsFoundFromTheOthers) {
  for (int rail = 0; rail < 4; ++rail) {
    const QosSettings settings{.pfc = rail == 2 ? PrioritySet{0} : priority_bit(3),
                               .trust = Trust::dscp,
                               .dscp_priorities = std::string(64, '3')};
    node.port_snapshot(0, rail, Moment::start).flow_control =
        std::make_shared<const FlowControlReading>(FlowControlReading{.interfaces = {{"eth", settings}}});
  }
  EXPECT_EQ(check_after(0s), "healthy note drift node note qos-mismatch link");  // the job's traffic class is not known
  node.node(0).nccl_settings["NCCL_IB_TC"] = "106";
  EXPECT_EQ(check_after(60s), "suspect suspect qos-mismatch link note drift node");
}

TEST_F(LocalChecks, AFlapAtBringUpIsShownWithItsAgeAndExpires) {
  check_after(0s);
  ++count("link_downed");
  EXPECT_EQ(check_after(5min), "suspect suspect flapping link");
  EXPECT_EQ(result.findings[0].links, std::vector<std::string>{"n0:mlx5_2:1"});
  EXPECT_EQ(check_after(1h), "suspect suspect flapping link");
  EXPECT_EQ(check_after(72h), "healthy note flapping link");
  EXPECT_TRUE(says("3 days ago"));
  EXPECT_EQ(check_after(96h), "healthy");
  EXPECT_TRUE(state->events.empty());
}

TEST_F(LocalChecks, ARebootIsNoEventEvenWhereCountsEndUpHigher) {
  check_after(0s);
  node.node(0).boot_id = "another";
  count("link_downed") = 2;
  count("packet_seq_err") = 50'000;
  EXPECT_EQ(check_after(10min), "healthy");
  EXPECT_EQ(result.links[2].retries_per_s, std::nullopt);
}

TEST_F(LocalChecks, ACounterResetIsNoEventAndCountingGoesOn) {
  count("link_downed") = 9;
  count("packet_seq_err") = 50'000;
  check_after(0s);
  count("link_downed") = 0;
  count("packet_seq_err") = 4'000;
  EXPECT_EQ(check_after(60s), "healthy");
  EXPECT_EQ(result.links[2].retries_per_s, std::nullopt);
  count("link_downed") = 1;
  EXPECT_EQ(check_after(60s), "suspect suspect flapping link");
}

TEST_F(LocalChecks, AReplacedCardAndAClockSetBackAreNoEvents) {
  check_after(0s);
  node.port(0, 2).guid = 0xBEEF;
  count("link_downed") = 3;
  EXPECT_EQ(check_after(60s), "healthy");
  count("packet_seq_err") = 50'000;
  EXPECT_EQ(check_after(-1h), "healthy");
}

TEST_F(LocalChecks, RetriesUnderAJobBlameThePathAndFade) {
  node.port(0, 2).background_traffic = Gbps{390};
  check_after(0s);
  count("packet_seq_err") = 30;
  EXPECT_EQ(check_after(60s), "healthy");
  EXPECT_EQ(result.links[2].retries_per_s, 0.5);
  count("packet_seq_err") += 6'000'000;
  EXPECT_EQ(check_after(60s), "suspect suspect lossy path");
  EXPECT_TRUE(result.findings[0].hosts.empty());
  EXPECT_EQ(result.links[2].retries_per_s, 100'000);
  EXPECT_EQ(check_after(2h), "healthy note lossy path");
}

TEST_F(LocalChecks, RapidCallsNeitherInflateNorHideARetryRate) {
  check_after(0s);
  count("packet_seq_err") = 3;
  EXPECT_EQ(check_after(50ms), "healthy");
  for (int second = 0; second < 8; ++second) {
    count("packet_seq_err") += 3;
    check_after(1s);
  }
  EXPECT_EQ(result.verdict, Verdict::suspect);
  EXPECT_EQ(state->events.size(), 1U);
}

TEST_F(LocalChecks, APortThatFlapsAllWeekKeepsTheStateSmall) {
  for (int call = 0; call < 70; ++call) {
    ++count("link_downed");
    check_after(60s);
  }
  EXPECT_EQ(state->events.size(), 50U);
  EXPECT_EQ(result.findings.size(), 1U);
}

TEST_F(LocalChecks, AFatalPcieErrorIsAFaultUntilTheReboot) {
  check_after(0s);
  adapter_errors().correctable = 3;
  EXPECT_EQ(check_after(1h), "healthy");
  adapter_errors().fatal = 1;
  EXPECT_EQ(check_after(60s), "fault fault pcie-errors link");
  EXPECT_EQ(check_after(60s), "fault fault pcie-errors link");
  node.node(0).boot_id = "another";
  adapter_errors() = {};
  EXPECT_EQ(check_after(10min), "suspect suspect pcie-errors link");
}

TEST_F(LocalChecks, OnlyThisHostsPartOfTheBaselineCountsWhateverItsSettings) {
  Baseline baseline = RecordBuilder(3, 4).approve();
  baseline.settings.queue_pairs = 16;
  baseline.links.back().firmware = "another node's";
  node.record.header.baseline = baseline;
  node.node(0).host = "renamed";
  EXPECT_EQ(check_after(0s), "healthy");
  node.set_rate(0, 1, 200);
  EXPECT_EQ(check_after(60s), "fault fault low-rate link");
  node.set_rate(0, 1, 400);
  node.remove_adapter(0, 3);
  EXPECT_EQ(check_after(60s), "fault fault missing-device node");
  node.record.header.baseline->source = Source::simulated;
  check_after(60s);
  EXPECT_EQ(result.verdict, Verdict::healthy);
}

TEST_F(LocalChecks, ADownPortIsAFaultOnlyWhereExpectedAndNoPortUpIsIncomplete) {
  node.set_state(0, 1, PortState::down);
  EXPECT_EQ(check_after(0s), "healthy note down fabric");
  node.record.header.thresholds.expected_ports = 4;
  EXPECT_EQ(check_after(60s), "fault fault down link");
  EXPECT_EQ(result.links[1].status, LinkStatus::down);
  node.record.header.thresholds.expected_ports.reset();
  for (int rail = 0; rail < 4; ++rail) {
    node.set_state(0, rail, PortState::down);
  }
  EXPECT_EQ(check_after(60s), "incomplete note down fabric");
}

TEST_F(LocalChecks, TheCallersNcclSettingsAreNeverAFaultOfTheNode) {
  node.node(0).nccl_settings["NCCL_IB_HCA"] = "=no_such_device";
  check_after(0s);
  EXPECT_EQ(result.verdict, Verdict::suspect);
}

}  // namespace
}  // namespace fabric_probe
