#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <string>

#include "diagnosis/history/ledger.hpp"
#include "diagnosis/history/series.hpp"
#include "diagnosis/history/summarise.hpp"

namespace fabric_probe {
namespace {

/// Nights of 12 nodes by 2 rails, four nodes a leaf, at 390 Gb/s with 0.2% noise. Link 2n + r is node n's rail r.
class Nights {
 public:
  using Change = std::function<void(int night, RunRecord& record, RunResult& result)>;

  static History judged(int count, const Change& change) {
    std::mt19937 dice(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::normal_distribution<double> rate(390, 390 * 0.002);
    RunLedger ledger;
    for (int night = 0; night < count; ++night) {
      RunRecord record = cluster(night);
      RunResult result{.verdict = Verdict::healthy};
      for (std::size_t link = 0; link < record.links.size(); ++link) {
        result.links.push_back(
            {.status = LinkStatus::ok, .tx = Gbps{rate(dice)}, .rx = Gbps{rate(dice)}, .retries_per_s = 0});
      }
      change(night, record, result);
      for (LinkIndex link = 0; link < record.links.size(); ++link) {
        result.links[link].id = record.link_id(link);
        result.links[link].host = record.node_of(link).host;
      }
      ledger.add(std::to_string(night), summarise(record, result));
    }
    return std::move(ledger).judge({}, UtcTime(std::chrono::days(20000 + count)));
  }

  static void slow_down(LinkResult& link, double loss) { link.tx = link.tx.value() * (1 - loss); }

  static void blame_first_link(RunResult& result) {
    result.links[0].status = LinkStatus::degraded;
    result.findings.push_back({.code = FindingCode::lossy, .severity = Severity::fault, .links = {"n0:mlx5_0:1"}});
  }

 private:
  static RunRecord cluster(int night) {
    RunRecord record{.header = {.started = UtcTime(std::chrono::days(20000 + night))}, .end = RunEnd{}};
    for (NodeIndex node = 0; node < 12; ++node) {
      record.nodes.push_back({.host = "n" + std::to_string(node), .kernel = "6.1"});
      for (PortIndex rail = 0; rail < 2; ++rail) {
        record.nodes.back().ports.push_back({.device = "mlx5_" + std::to_string(rail), .guid = 100U + 2 * node + rail});
        const SwitchPort leaf{"leaf" + std::to_string(rail) + "-" + std::to_string(node / 4)};
        record.links.push_back({node, rail, rail, rail, leaf});
      }
    }
    return record;
  }
};

TEST(History, NoSteadyLinkAmongAHundredThousandDecays) {
  std::mt19937 dice(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::size_t decaying = 0;
  std::size_t down_by_the_threshold = 0;
  for (int link = 0; link < 100'000; ++link) {
    std::normal_distribution<float> rate(390, link % 100 == 0 ? 8.0F : 3.0F);  // virtual machines, some far noisier
    RateSeries series(12);
    std::ranges::generate(series, [&] { return rate(dice); });
    const RateTrend trend = rate_trend(series, 3.0 / 390, {}).value();
    decaying += trend.decaying ? 1 : 0;
    down_by_the_threshold += trend.loss_share() >= Thresholds{}.decay_share ? 1 : 0;
  }
  EXPECT_EQ(decaying, 0U);
  EXPECT_GT(down_by_the_threshold, 100U);
}

TEST(History, TwoBadNightsAreNoTrend) {
  const History history = Nights::judged(
      12, [](int night, RunRecord&, RunResult& result) { Nights::slow_down(result.links[3], night >= 10 ? 0.1 : 0); });
  EXPECT_EQ(history.result.verdict, Verdict::healthy);
}

TEST(History, DecayFollowsAPortThatIsRenamed) {
  const History history = Nights::judged(12, [](int night, RunRecord& record, RunResult& result) {
    record.nodes[1].host = night < 8 ? "n1" : "moved";
    Nights::slow_down(result.links[3], 0.003 * night);
  });
  ASSERT_EQ(history.result.findings.size(), 1U);
  EXPECT_EQ(history.result.findings[0].links, std::vector<std::string>{"moved:mlx5_1:1"});
  EXPECT_EQ(history.result.findings[0].direction, Direction::tx);
  EXPECT_EQ(history.links.front().former_ids, std::vector<std::string>{"n1:mlx5_1:1"});
  EXPECT_EQ(history.result.verdict, Verdict::suspect);
}

TEST(History, ANewAdapterDoesNotInheritTheOldOnesDecay) {
  const History history = Nights::judged(16, [](int night, RunRecord& record, RunResult& result) {
    record.nodes[1].ports[1].guid += night < 14 ? 0 : 1000;
    Nights::slow_down(result.links[3], night < 14 ? 0.003 * night : 0);
  });
  EXPECT_TRUE(history.result.findings.empty());
  EXPECT_TRUE(history.links.back().replaced);
}

TEST(History, PortsThatShareAGuidAreFollowedByName) {
  const History history = Nights::judged(6, [](int, RunRecord& record, RunResult&) {
    for (NodeInventory& node : record.nodes) {
      node.ports[0].guid = 5;
    }
  });
  EXPECT_EQ(std::ranges::count(history.links, 6U, &LinkHistory::run_count), 24);
}

TEST(History, ALeafThatDecaysBlamesNoLinkOnAnyNight) {
  std::size_t findings = 0;
  for (int nights = 7; nights <= 14; ++nights) {
    const History history = Nights::judged(nights, [](int night, RunRecord&, RunResult& result) {
      for (const int link : {1, 3, 5, 7}) {
        Nights::slow_down(result.links[link], 0.003 * night);
      }
    });
    findings = history.result.findings.size();
    for (const Finding& finding : history.result.findings) {
      EXPECT_EQ(finding.part, "leaf1-0") << finding.summary;
      EXPECT_TRUE(finding.hosts.empty());
    }
  }
  EXPECT_EQ(findings, 1U);
}

TEST(History, ALossThatCameWithANewKernelIsOneSoftwareFinding) {
  const History history = Nights::judged(10, [](int night, RunRecord& record, RunResult& result) {
    for (std::size_t link = 0; night >= 5 && link < 4; ++link) {
      record.nodes[link / 2].kernel = "6.5";
      Nights::slow_down(result.links[link], 0.028);
    }
  });
  ASSERT_EQ(history.result.findings.size(), 1U);
  EXPECT_EQ(history.result.findings[0].code, FindingCode::drift);
  EXPECT_EQ(history.result.findings[0].hosts, (std::vector<std::string>{"n0", "n1"}));
}

TEST(History, AHarmlessUpgradeIsListedAndNoFinding) {
  const History history = Nights::judged(
      8, [](int night, RunRecord& record, RunResult&) { record.nodes[2].kernel = night < 4 ? "6.1" : "6.5"; });
  ASSERT_EQ(history.version_changes.size(), 1U);
  EXPECT_EQ(to_text(history.version_changes[0].steps), "kernel 6.1 -> 6.5");
  EXPECT_FALSE(history.version_changes[0].rate_moved);
  EXPECT_TRUE(history.result.findings.empty());
}

TEST(History, AFaultThatComesBackIsSuspectUntilItExpires) {
  const Nights::Change twice = [](int night, RunRecord&, RunResult& result) {
    if (night == 1 || night == 3) {
      Nights::blame_first_link(result);
    }
  };
  EXPECT_EQ(Nights::judged(5, twice).result.verdict, Verdict::suspect);
  const History later = Nights::judged(12, twice);
  EXPECT_EQ(later.result.verdict, Verdict::healthy);
  EXPECT_TRUE(later.links.front().repeat_offender);
}

TEST(History, AFaultThatLastedUntilItsRepairIsNoRepeat) {
  const History history = Nights::judged(6, [](int night, RunRecord&, RunResult& result) {
    if (night == 2) {
      result.links[0] = {};  // untested, which does not end the spell
    } else if (night < 5) {
      Nights::blame_first_link(result);
    }
  });
  EXPECT_TRUE(history.result.findings.empty());
  ASSERT_EQ(history.since_last_run.size(), 1U);
  EXPECT_EQ(history.since_last_run[0].news, FindingNews::cleared);
}

const Finding lossy_uplink{
    .code = FindingCode::lossy, .scope = Scope::switch_link, .severity = Severity::fault, .part = "up"};

TEST(History, ASwitchLinksFaultIsOpenUntilAFlowCrossesItAgain) {
  const Nights::Change uplink = [](int night, RunRecord&, RunResult& result) {
    const std::array statuses{LinkStatus::degraded, LinkStatus::untested, LinkStatus::suspect, LinkStatus::ok};
    result.switch_links = {{{.id = "up", .one_end = {{"spine0"}}}, statuses.at(night)},
                           {{.id = "other"}, LinkStatus::ok}};
    if (night == 0) {
      result.findings = {lossy_uplink};
    }
  };
  const History untested = Nights::judged(2, uplink);
  ASSERT_EQ(untested.result.findings.size(), 1U);
  EXPECT_EQ(untested.result.findings[0].part, "up");
  EXPECT_EQ(untested.result.switch_links.front().status, LinkStatus::degraded);
  EXPECT_EQ(untested.switches.front().name, "spine0");
  EXPECT_EQ(untested.age_of(untested.switch_links.front().last_tested.value()), std::chrono::days(2));
  EXPECT_EQ(Nights::judged(3, uplink).result.verdict, Verdict::fault);
  EXPECT_EQ(Nights::judged(4, uplink).result.verdict, Verdict::healthy);
}

TEST(History, AFaultFollowsItsRenamedHost) {
  const History history = Nights::judged(2, [](int night, RunRecord& record, RunResult& result) {
    if (night == 0) {
      Nights::blame_first_link(result);
    } else {
      record.nodes[0].host = "moved";
      result.links[0] = {};
    }
  });
  ASSERT_EQ(history.open_faults.size(), 1U);
  EXPECT_EQ(history.open_faults[0].finding.links, std::vector<std::string>{"moved:mlx5_0:1"});
  EXPECT_EQ(history.nodes.size(), 12U);
}

TEST(History, ALinkKeepsItsNewestSamplesInStep) {
  const History history = Nights::judged(1003, [](int night, RunRecord&, RunResult& result) {
    Nights::slow_down(result.links[3], night >= 1000 ? 0.025 : 0);
  });
  const LinkHistory& link = history.links.front();
  EXPECT_EQ(link.id, "n1:mlx5_1:1");
  EXPECT_EQ(link.trend(), Trend::decaying);
  EXPECT_EQ(link.tx.size(), link.sampled_in.size());
  EXPECT_EQ(link.sampled_in.front(), 500U);
}

}  // namespace
}  // namespace fabric_probe
