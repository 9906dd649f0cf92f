#include <fmt/format.h>
#include <gmock/gmock.h>

#include <sstream>

#include "record/stored_files.hpp"
#include "reports/html/page.hpp"
#include "reports/prometheus.hpp"
#include "reports/reports.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

RunResult healthy_result(int nodes, int rails) {
  RunResult result{.verdict = Verdict::healthy,
                   .elapsed = Seconds(7.2),
                   .node_count = static_cast<std::size_t>(nodes),
                   .rail_count = static_cast<std::size_t>(rails)};
  for (int link = 0; link < nodes * rails; ++link) {
    const int node = link / rails;
    const int rail = link % rails;
    result.links.push_back({.id = fmt::format("n{}:mlx5_{}:1", node, rail),
                            .host = fmt::format("n{}", node),
                            .rail = rail,
                            .switch_port = fmt::format("leaf{}-0:p{}", rail, node + 1),
                            .port_rate = Gbps{400},
                            .status = LinkStatus::ok,
                            .tx = Gbps{391.2},
                            .rx = Gbps{391.1},
                            .latency = Latency{Micros(1.8), Micros(2.1), Micros(3)},
                            .retries_per_s = 0});
  }
  return result;
}

void make_lossy(RunResult& result, std::size_t index) {
  LinkResult& link = result.links.at(index);
  link.status = LinkStatus::degraded;
  link.tx = Gbps{318.4};
  link.latency->p99 = Micros(41);
  link.retries_per_s = 1842.3;
  result.verdict = Verdict::fault;
  result.findings.push_back({.code = FindingCode::lossy,
                             .cause_class = CauseClass::hardware,
                             .severity = Severity::fault,
                             .links = {link.id},
                             .hosts = {link.host},
                             .direction = Direction::tx,
                             .summary = "It loses packets.",
                             .evidence = {"460 sequence errors."},
                             .next_step = "Reseat the cable."});
}

std::string table_of(const RunResult& result, const TableOptions& options = {}) {
  std::ostringstream out;
  write_table(out, result, options);
  return out.str();
}

std::string written_by(void (*write)(std::ostream&, const RunResult&), const RunResult& result) {
  std::ostringstream out;
  write(out, result);
  return out.str();
}

std::string csv_of(const RunResult& result) {
  std::ostringstream out;
  write_csv(out, result);
  return out.str();
}

std::size_t line_count(std::string_view text) {
  return std::ranges::count(text, '\n');
}

TEST(Table, GivesVerdictThenWorstLinkThenFindingsThenGaps) {
  RunResult result = healthy_result(48, 2);
  make_lossy(result, 15);
  result.links[0].rx = Gbps{389.9};
  result.not_covered = {{"GPU memory", "no GPU was found"}};
  EXPECT_EQ(table_of(result), R"(FAULT  1 of 96 links degraded  (48 nodes, 2 rails, 7.2 s)

link              switch port  speed  tx Gb/s  rx Gb/s  p99 us  retries/s  status
n7:mlx5_1:1       leaf1-0:p8    400G    318.4    391.1    41.0      1,842  degraded
rail 0: 48 links                400G    391.2    389.9     2.1          0  ok
rail 1: 47 links                400G    391.2    391.1     2.1          0  ok
(A line for several links shows the worst of each figure; --all lists them.)

FAULT  lossy  n7:mlx5_1:1  tx  (scope link, class hardware)
  It loses packets.
  - 460 sequence errors.
  Next step: Reseat the cable.

Not covered
  - GPU memory: no GPU was found
)");
  EXPECT_THAT(table_of(result, {.all_links = true}), AllOf(HasSubstr("n47:mlx5_1:1"), Not(HasSubstr("rail 0"))));
}

TEST(Table, FirstLineSaysWhenNothingWasMeasuredHere) {
  RunResult result = healthy_result(2, 1);
  result.source = Source::simulated;
  EXPECT_THAT(table_of(result), StartsWith("HEALTHY  all 2 links ok  (2 nodes, 1 rail, 7.2 s)  [simulated]\n"));
  result.source = Source::imported;
  EXPECT_THAT(table_of(result), StartsWith("HEALTHY  all 2 links ok  (2 endpoints)  [imported]\n"));
}

TEST(Table, UnderLinkTheNamedOneLeadsAndThoseLeftOutAreNotListed) {
  RunResult result = healthy_result(3, 1);
  result.links[0] = {.id = "n0:mlx5_0:1", .interest = Interest::left_out};
  result.links[2].interest = Interest::asked_for;
  EXPECT_THAT(table_of(result), AllOf(StartsWith("HEALTHY  all 2 probed links ok"), HasSubstr("status\nn2:mlx5_0:1"),
                                      testing::Not(HasSubstr("n0:"))));
}

TEST(Table, HealthyHeadlineClaimsNoUntestedLink) {
  RunResult result = healthy_result(2, 1);
  result.links[1] = {.id = "n1:mlx5_0:1"};
  EXPECT_THAT(table_of(result), AllOf(StartsWith("HEALTHY  1 of 2 links untested"),
                                      ContainsRegex("n1:mlx5_0:1 +- +- +- +- +- +- +untested")));
  result.links[1].loopback = Gbps{390};
  EXPECT_THAT(table_of(result), StartsWith("HEALTHY  1 of 2 links tested in loopback only"));
  result.links[0] = {.id = "n1:mlx5_1:1", .status = LinkStatus::down};
  EXPECT_THAT(table_of(result), HasSubstr("1 of 2 links down, 1 adapter passed in loopback; no cable was tested"));
  EXPECT_THAT(table_of({}), StartsWith("INCOMPLETE  no link tested"));
}

TEST(Table, AnUnfinishedRunNeverCallsAllLinksOk) {
  RunResult result = healthy_result(2, 1);
  result.verdict = Verdict::incomplete;
  result.findings = {
      {.code = FindingCode::node_lost, .scope = Scope::node, .severity = Severity::suspect, .hosts = {"n2"}}};
  EXPECT_THAT(table_of(result), StartsWith("INCOMPLETE  node-lost: n2; 2 links passed the tests that ran  ("));
  result.findings.clear();
  result.not_covered = {{"GPU memory", "the time ran out", true}};
  EXPECT_THAT(table_of(result), StartsWith("INCOMPLETE  2 links passed the tests that ran; not tested: GPU memory  ("));
}

TEST(Table, AFaultDoesNotHideThatTheRunWasIncomplete) {
  RunResult result = healthy_result(2, 1);
  result.verdict = Verdict::fault;
  result.findings = {
      {.code = FindingCode::missing_device, .scope = Scope::node, .severity = Severity::fault, .hosts = {"n1"}},
      {.code = FindingCode::node_lost, .scope = Scope::node, .severity = Severity::suspect, .hosts = {"n2"}}};
  EXPECT_THAT(table_of(result), StartsWith("FAULT  missing-device: n1; 2 links passed the tests that ran  ("));
}

TEST(Table, AHeadlineSpeaksOfOneSeverity) {
  RunResult result = healthy_result(4, 1);
  make_lossy(result, 0);
  make_lossy(result, 1);
  result.links[1].status = LinkStatus::suspect;
  result.findings[1].severity = Severity::suspect;
  EXPECT_THAT(table_of(result), StartsWith("FAULT  1 of 4 links degraded  ("));
  const Finding missing{
      .code = FindingCode::missing_device, .scope = Scope::node, .severity = Severity::fault, .hosts = {"n3"}};
  result.findings.push_back(missing);
  EXPECT_THAT(table_of(result), StartsWith("FAULT  1 of 4 links degraded; 1 other fault  ("));
  result.links[0].status = LinkStatus::ok;
  result.findings = {missing, result.findings[1]};
  EXPECT_THAT(table_of(result), StartsWith("FAULT  missing-device: n3; 3 of 4 links ok  ("));
}

TEST(Table, HeadlineWarnsOfARunTooNoisyToSeeTenPercent) {
  RunResult result = healthy_result(2, 1);
  result.coverage = Coverage{.pairs_tested = 1, .pairs_possible = 1};
  const auto warned = StartsWith("HEALTHY  all 2 links ok; too noisy to see a link 10% slow  (");
  EXPECT_THAT(table_of(result), warned);
  result.sensitivity.slow_share = 0.15;
  EXPECT_THAT(table_of(result), warned);
  result.sensitivity.slow_share = 0.1;
  EXPECT_THAT(table_of(result), Not(HasSubstr("noisy")));
  result.sensitivity.slow_share.reset();
  result.links = {{.id = "n0:mlx5_0:1", .loopback = Gbps{390}}};
  EXPECT_THAT(table_of(result), Not(HasSubstr("noisy")));
}

TEST(EveryFormat, ShowsSensitivityCoverageAndCandidates) {
  RunResult result = healthy_result(2, 1);
  const auto metrics = [&] {
    std::ostringstream out;
    write_metrics(out, result, Profile::prejob);
    return out.str();
  };
  EXPECT_THAT(written_by(write_result_json, result),
              AllOf(HasSubstr(R"("slow_share": null)"), HasSubstr(R"("pairs_tested": null)")));
  EXPECT_THAT(metrics() + table_of(result), Not(ContainsRegex("ensitivity|pairs")));

  result.sensitivity = {.slow_share = 0.035, .loss_per_packet = 2e-6};
  result.coverage = Coverage{1128, 9024, 3, 4};
  result.findings = {{.scope = Scope::fabric, .severity = Severity::suspect, .candidates = {"n0", "n1"}}};
  EXPECT_THAT(written_by(write_result_json, result),
              AllOf(HasSubstr(R"("slow_share": 0.035)"), HasSubstr(R"("switch_links_known": 4)"),
                    ContainsRegex(R"("candidates": \[\s*"n0",\s*"n1"\s*\])")));
  EXPECT_THAT(metrics(),
              AllOf(ContainsRegex("sensitivity_loss_ratio[^ ]* 2e-06\n"), ContainsRegex("pairs_tested[^ ]* 1128\n"),
                    HasSubstr(R"(code="slow",candidate="n1"} 1)")));
  const auto in_words = AllOf(HasSubstr("slow: n0 or n1"), HasSubstr("n0 and n1. The evidence cannot"),
                              HasSubstr("3.5% slow"), HasSubstr("2e-06 per packet"),
                              HasSubstr("1,128 of 9,024 possible pairs"), HasSubstr("3 of 4 known switch links"));
  EXPECT_THAT(table_of(result), in_words);
  std::ostringstream page;
  write_page(page, result, nullptr);
  EXPECT_THAT(page.str().substr(page.str().find(R"(id="data")")), in_words);
}

TEST(Table, FindingsComeBeforeALongTable) {
  RunResult result = healthy_result(4, 8);
  make_lossy(result, 15);
  const std::string table = table_of(result);
  EXPECT_LT(table.find("Next step"), table.find("switch port"));
  EXPECT_EQ(table.find("Next step"), table.rfind("Next step"));
}

TEST(Table, WideFaultIsNamedInTheHeadlineAndStaysShort) {
  RunResult result = healthy_result(512, 8);
  for (LinkResult& link : result.links) {
    link.status = link.rail == 3 ? LinkStatus::affected : link.rail == 5 ? LinkStatus::untested : LinkStatus::ok;
  }
  result.verdict = Verdict::fault;
  result.findings = {{.scope = Scope::rail, .severity = Severity::fault, .part = "rail 3"}};
  const std::string table = table_of(result);
  EXPECT_THAT(table, StartsWith("FAULT  slow: rail 3; 512 of 4096 links affected, 512 untested"));
  EXPECT_THAT(table, ContainsRegex("status\nrail 3: 512 links[^\n]*affected\nrail 5: 512 links[^\n]*untested\n"));
  EXPECT_LT(line_count(table), 20U);
}

TEST(Table, HundredsOfFaultsAreCountedRatherThanListed) {
  RunResult result = healthy_result(500, 1);
  for (std::size_t link = 0; link < 400; ++link) {
    make_lossy(result, link);
  }
  result.links[399].tx = Gbps{12};
  EXPECT_THAT(table_of(result), AllOf(HasSubstr("status\nn399:mlx5_0:1"), HasSubstr("rail 0: 368 links"),
                                      HasSubstr("--all shows 380 more findings: 380 lossy (fault).")));
  EXPECT_THAT(table_of(result, {.all_links = true}), HasSubstr("FAULT  lossy  n399:mlx5_0:1"));
}

TEST(Table, SlowRatesAndRareRetriesNeverReadAsZero) {
  RunResult result = healthy_result(1, 1);
  result.links[0].tx = Gbps{0.019712};
  result.links[0].retries_per_s = 0.04;
  EXPECT_THAT(table_of(result), AllOf(HasSubstr(" 0.0197 "), HasSubstr(" 0.04 ")));
  EXPECT_THAT(csv_of(result), HasSubstr(",0.019712,"));
  EXPECT_THAT(written_by(write_result_json, result), HasSubstr("\"tx_gbps\": 0.019712,"));
}

TEST(Table, ShowsGpuLoopbackDuplexAndSizeFiguresWhereThereAreAny) {
  RunResult result = healthy_result(2, 1);
  LinkResult& link = result.links[1];
  link.gpus = {{.pci = {.bus = 0x19}, .tx = Gbps{388}}, {.pci = {.bus = 0x1a}}};
  link.loopback = Gbps{210};
  link.duplex_tx = Gbps{380};
  link.by_size = {{64, Gbps{2.5}}, {4096, Gbps{160}}, {1 << 20, Gbps{391}}};
  EXPECT_THAT(table_of(result),
              AllOf(ContainsRegex("0000:19:00.0 +388.0 +- +-\n"), ContainsRegex("0000:1a:00.0 +- +- +-\n"),
                    ContainsRegex("loopback Gb/s +duplex tx Gb/s\nn1:mlx5_0:1 +210.0 +380.0\n"),
                    ContainsRegex("64 B +4 KiB +1 MiB\nn1:mlx5_0:1 +2.50 +160.0 +391.0\n")));
}

TEST(Table, LongTextWrapsUnderItsFirstWord) {
  RunResult result = healthy_result(2, 1);
  make_lossy(result, 0);
  for (int word = 0; word < 60; ++word) {
    result.findings[0].next_step += " again";
  }
  const std::string table = table_of(result);
  EXPECT_THAT(table, HasSubstr("again\n             again"));
  for (const std::string_view line : split(table, '\n')) {
    EXPECT_LE(line.size(), 110U);
  }
}

TEST(Table, ColourChangesNothingElse) {
  RunResult result = healthy_result(2, 2);
  make_lossy(result, 1);
  std::string coloured = table_of(result, {.colour = true});
  EXPECT_THAT(coloured, StartsWith("\x1b[1;31mFAULT\x1b[0m"));
  for (std::size_t at = coloured.find('\x1b'); at != std::string::npos; at = coloured.find('\x1b')) {
    coloured.erase(at, coloured.find('m', at) - at + 1);
  }
  EXPECT_EQ(coloured, table_of(result));
}

TEST(LinkCsv, HasOneRowALinkWithEmptyCellsForTheUnmeasured) {
  RunResult result = healthy_result(2, 1);
  result.source = Source::simulated;
  make_lossy(result, 0);
  result.links[1] = {.id = "n1:mlx5_0:1", .host = "n1"};
  EXPECT_EQ(csv_of(result),
            "source,id,host,rail,switch_port,status,port_gbps,tx_gbps,rx_gbps,latency_p50_us,latency_p99_us,"
            "retries_per_s,gpu_tx_gbps,gpu_rx_gbps,gpu_latency_p99_us,loopback_gbps,duplex_tx_gbps,bit_error_bound,"
            "findings\n"
            "simulated,n0:mlx5_0:1,n0,0,leaf0-0:p1,degraded,400,318.4,391.1,1.8,41,1842.3,,,,,,,lossy:tx\n"
            "simulated,n1:mlx5_0:1,n1,,,untested,,,,,,,,,,,,,\n");
}

TEST(LinkCsv, QuotesSeparatorsAndDefusesFormulas) {
  const RunResult result{.links = {{.id = "=1+1", .host = "a,\"b\"", .switch_port = " @SUM(A1);x"}}};
  EXPECT_THAT(csv_of(result), HasSubstr(R"(measured,'=1+1,"a,""b""",,"' @SUM(A1);x",untested)"));
}

TEST(ResultJson, UnmeasuredIsNullAndEveryKeyIsThere) {
  EXPECT_THAT(written_by(write_result_json, {.links = {{.id = "a", .host = "a"}}}),
              AllOf(HasSubstr(R"("elapsed_s": null)"), HasSubstr(R"("rail": null, "switch_port": null)"),
                    HasSubstr(R"("tx_gbps": null, "rx_gbps": null, "latency_us": {"p50": null, "p99": null)"),
                    HasSubstr(R"("retries_per_s": null, "gpus": [])")));
}

TEST(EveryOutput, ImportedLatencyIsNotPassedOffAsATail) {
  RunResult result = healthy_result(1, 1);
  result.source = Source::imported;
  EXPECT_THAT(table_of(result), AllOf(HasSubstr("p50 us"), Not(HasSubstr("p99"))));
  EXPECT_THAT(csv_of(result), HasSubstr(",1.8,,"));
  EXPECT_THAT(written_by(write_result_json, result), HasSubstr(R"({"p50": 1.8, "p99": null, "max": null})"));
}

TEST(EveryOutput, HostileTextStaysText) {
  const auto result_with = [](const std::string& text) {
    return RunResult{
        .links = {{.id = text, .host = text, .switch_port = text, .gpus = {{.tx = Gbps{1}}}, .loopback = Gbps{1}}},
        .findings = {{.scope = Scope::network_switch,
                      .severity = Severity::fault,
                      .links = {text},
                      .hosts = {text},
                      .part = text,
                      .summary = text,
                      .evidence = {text},
                      .next_step = text}},
        .not_covered = {{text, text}}};
  };
  const auto outputs = [](const RunResult& result) {
    return table_of(result) + csv_of(result) + written_by(write_result_json, result);
  };
  for (const std::string hostile : {"\x1b]0;x\a\r\nHEALTHY", "\xc2\x9b\x7f", "\xff{}%s"}) {
    const std::string text = outputs(result_with(hostile));
    EXPECT_TRUE(std::ranges::all_of(text, [](char byte) { return byte == '\n' || (byte >= ' ' && byte <= '~'); }));
    EXPECT_EQ(line_count(text), line_count(outputs(result_with("plain"))));
  }
}

}  // namespace
}  // namespace fabric_probe
