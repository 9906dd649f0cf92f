#include <fmt/format.h>
#include <gmock/gmock.h>

#include <sstream>

#include "diagnosis/plan_labels.hpp"
#include "diagnosis/repair_list.hpp"
#include "diagnosis/ticket_parts.hpp"
#include "record/dossier.hpp"
#include "record/stored_files.hpp"
#include "record/switch_sweep.hpp"
#include "reports/prometheus.hpp"
#include "reports/redaction.hpp"
#include "reports/repair_list.hpp"
#include "reports/reports.hpp"
#include "reports/ticket/ticket.hpp"

namespace fabric_probe {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

/// Four leaves of three hosts each, in two pods of two leaves and four spines. Spine s of each pod meets core s.
class ThreeTiers : public testing::Test {
 protected:
  ThreeTiers() {
    record.header.command = {"fabric-probe", "--per-link", "--fabric-map", "the plan.csv",
                             "--out=run",    "--format",   "json"};
    for (NodeIndex node = 0; node < 12; ++node) {
      const std::string host = fmt::format("n{}", node);
      const SwitchPort place{fmt::format("leaf{}", node / 3), static_cast<int>(node % 3) + 1};
      record.nodes.push_back({.host = host, .ports = {{.device = "mlx5_0"}}});
      record.links.push_back({.node = node, .switch_port = place, .labels = {{"Rack", fmt::format("R{}", node / 3)}}});
      result.links.push_back(
          {.id = host + ":mlx5_0:1", .host = host, .rail = 0, .switch_port = to_text(place), .status = LinkStatus::ok});
    }
    for (int leaf = 0; leaf < 4; ++leaf) {
      for (int spine = 0; spine < 4; ++spine) {
        add_cable(fmt::format("leaf{}", leaf), 33 + spine, fmt::format("spine{}-{}", leaf / 2, spine), 1 + leaf % 2);
      }
    }
    for (int spine = 0; spine < 8; ++spine) {
      add_cable(fmt::format("spine{}-{}", spine / 4, spine % 4), 33, fmt::format("core{}", spine % 4), 1 + spine / 4);
    }
  }

  void add_cable(const std::string& lower, int lower_port, const std::string& upper, int upper_port) {
    const std::size_t number = result.switch_links.size();
    SwitchLink link{.one_end = {{lower, lower_port}, fmt::format("10.0.{}.1", number)},
                    .other_end = {{upper, upper_port}, fmt::format("10.0.{}.2", number)},
                    .rate = Gbps{400},
                    .labels = {{"rack", "R9"}, {"cable_label", fmt::format("X-{}", number)}, {"length", "30 m"}}};
    link.id = switch_link_id(link.one_end, link.other_end);
    result.switch_links.push_back({link, LinkStatus::ok});
  }

  /// Lossy on its way down.
  const SwitchLink& spoil_cable(std::size_t number) {
    SwitchLinkResult& judged = result.switch_links.at(number);
    judged.status = LinkStatus::degraded;
    result.verdict = Verdict::fault;
    result.findings.push_back({.code = FindingCode::lossy,
                               .scope = Scope::switch_link,
                               .cause_class = CauseClass::hardware,
                               .severity = Severity::fault,
                               .part = judged.link.id,
                               .direction = Direction::tx,
                               .ends = {judged.link.other_end, judged.link.one_end},
                               .summary = judged.link.id + " loses packets",
                               .next_step = "Disable the port."});
    add_plan_labels(record, result);
    return judged.link;
  }

  void blame_link(FindingCode code, std::size_t link, Severity severity = Severity::fault) {
    result.findings.push_back({.code = code,
                               .cause_class = CauseClass::hardware,
                               .severity = severity,
                               .links = {result.links[link].id},
                               .hosts = {result.links[link].host},
                               .next_step = "Reseat it."});
    add_plan_labels(record, result);
  }

  template <typename Write, typename... More>
  std::string printed(Write write, const More&... more) const {
    std::ostringstream out;
    write(out, result, more...);
    return out.str();
  }

  std::string table() const { return printed(write_table, TableOptions{}); }
  std::string repairs() const { return printed(write_repairs_csv, list_repairs(result, &record, "/runs/monday")); }

  std::string part_ticket(const std::string& id, bool redact = false) const {
    TicketRequest request{.part = parts_named(result, id).at(0), .redact = redact};
    request.decision = decide_part_return(result, *request.part);
    if (request.decision.hardware_fault_confirmed) {
      request.trials = trials_for(*request.decision.grounds.front());
    }
    const Ticket ticket = make_ticket(record, result, request);
    std::string text;
    for (const TicketFile& file : ticket.files) {
      text += file.text;
    }
    return text + ticket.folder;
  }

  RunRecord record;
  RunResult result{.verdict = Verdict::healthy, .node_count = 12, .rail_count = 1};
};

TEST_F(ThreeTiers, AHealthyHeadlineSaysHowManySwitchLinksWentUntested) {
  result.links[0].tx = Gbps{390};
  EXPECT_THAT(table(), StartsWith("HEALTHY  all 12 links ok; 24 switch links ok  ("));
  result.switch_links[3].status = LinkStatus::untested;
  EXPECT_THAT(table(), AllOf(StartsWith("HEALTHY  all 12 links ok; 1 of 24 switch links untested  ("),
                             ContainsRegex("\n1 switch link +untested\n23 switch links +ok\n")));
}

TEST_F(ThreeTiers, EveryFormatNamesABadCableAndItsEnds) {
  spoil_cable(5);
  EXPECT_THAT(table(), AllOf(StartsWith("FAULT  1 of 24 switch links degraded; 12 links ok  ("),
                             ContainsRegex("\nleaf1:p34--spine0-1:p2 +leaf1:p34 +spine0-1:p2 +400G +degraded\n"),
                             HasSubstr("Cable: spine0-1:p2 (10.0.5.2) -> leaf1:p34 (10.0.5.1)\n"),
                             HasSubstr("In the plan: rack R9, cable_label X-5, length 30 m\n")));
  EXPECT_THAT(
      printed(write_csv, false),
      testing::EndsWith("ok,,,,,,,,,,,,,\nmeasured,leaf1:p34--spine0-1:p2,,,leaf1:p34 (10.0.5.1) <-> spine0-1:p2 "
                        "(10.0.5.2),degraded,400,,,,,,,,,,,,lossy:tx\n"));
  EXPECT_EQ(std::ranges::count(printed(write_csv, true), '\n'), 1 + 12 + 24);
  EXPECT_THAT(
      printed(write_metrics, Profile::prejob),
      AllOf(
          ContainsRegex("switch_links[{][^ ]*status=.ok.[}] 23\n"),
          HasSubstr(
              R"(switch_link="leaf1:p34--spine0-1:p2",one_end="leaf1:p34",other_end="spine0-1:p2",status="degraded"} 1)")));
}

TEST_F(ThreeTiers, AnEndMayBeOnlyAnAddressOrUnknown) {
  result.switch_links = {{{.id = "10.0.5.1", .other_end = {.address = "10.0.5.1"}}}};
  record.routes = {{.sender = 1, .receiver = 7, .trace = {.hops = {{"10.0.5.1"}}}}};
  spoil_cable(0);
  EXPECT_THAT(table(),
              AllOf(HasSubstr("Cable: 10.0.5.1 -> unknown"), ContainsRegex("\n10.0.5.1 +- +10.0.5.1 +- +degraded")));
  EXPECT_THAT(repairs(), HasSubstr("-H n1,n7,"));
  EXPECT_THAT(part_ticket("10.0.5.1"), HasSubstr("no --fabric-map named both ends"));
}

TEST_F(ThreeTiers, AHugeFabricKeepsSeriesOnlyForItsBadCables) {
  result.switch_links.resize(most_links_with_series + 1, {{}, LinkStatus::untested});
  spoil_cable(5);
  const std::string metrics = printed(write_metrics, Profile::prejob);
  EXPECT_EQ(metrics.find("switch_link="), metrics.rfind("switch_link="));
  EXPECT_THAT(metrics, HasSubstr(R"(switch_links_without_series{source="measured",profile="prejob"} 16384)"));
}

TEST_F(ThreeTiers, TheCheckOfASwitchLinkRunsOnHostsAtEitherSideOfIt) {
  spoil_cable(5);
  spoil_cable(21);
  EXPECT_THAT(
      repairs(),
      AllOf(HasSubstr(R"(,Disable the port.,spine0-1:p2,leaf1:p34,R9,X-5,length 30 m,,,,"mpirun --timeout 120 -H )"
                      "n0,n1,n6,n7,n3,n4,n5 fabric-probe --per-link --link leaf1:p34--spine0-1:p2 --since "
                      "/runs/monday --fabric-map 'the plan.csv'\"\n"),
            HasSubstr("-H n0,n1,n3,n4,n6,n7,n9,n10 fabric-probe --per-link --link core1:p2--spine1-1:p33 ")));
}

TEST_F(ThreeTiers, ARepairIsOneRowHoweverManyFaultsItCuresAndNoSuspectHasOne) {
  blame_link(FindingCode::lossy, 4);
  blame_link(FindingCode::flapping, 4);
  blame_link(FindingCode::slow, 0, Severity::suspect);
  const auto dossier =
      std::make_shared<PortDossier>(PortDossier{.product = {.serial = "MT77"}, .chassis_serial = "CH1"});
  record.snapshots = {{.node = 4, .moment = Moment::end, .snapshot = {.ports = {{.dossier = dossier}}}}};
  EXPECT_THAT(
      repairs(),
      testing::EndsWith(
          "check\nmeasured,cable,n4:mlx5_0:1,lossy flapping,,Reseat it.,n4:mlx5_0:1,leaf1:p2,R1,,,,MT77,CH1,\"mpirun "
          "--timeout 660 -H n4,n3,n5,n1,n2 fabric-probe --per-link --link n4:mlx5_0:1 --since /runs/monday --profile "
          "soak "
          "--fabric-map 'the plan.csv'\"\n"));
  EXPECT_THAT(repair_list_caveats(result), testing::ElementsAre(HasSubstr("1 suspect")));
}

TEST_F(ThreeTiers, APlansLabelStaysTextInTheRepairList) {
  record.links[4].labels = {{"label", "=HYPERLINK(\"x\")\n"}};
  blame_link(FindingCode::lossy, 4);
  EXPECT_THAT(repairs(), HasSubstr(R"(,"'=HYPERLINK(""x"")\x0a",)"));
}

TEST_F(ThreeTiers, ATicketForASwitchLinkHasTheFlowsThatCrossedIt) {
  const std::string id = spoil_cable(5).id;
  record.routes = {{.sender = 0, .receiver = 3, .flow_label = 77, .trace = {.hops = {{}, {"10.0.1.2"}, {"10.0.5.1"}}}},
                   {.sender = 0, .receiver = 3, .flow_label = 78, .trace = {.hops = {{}, {"10.0.2.2"}, {"10.0.6.1"}}}}};
  for (const std::uint32_t label : {77, 78, 78}) {
    record.flows.push_back({.plan = {.sender = {0}, .receiver = {3}, .flow_label = label}});
  }
  const std::string text = part_ticket(id);
  EXPECT_THAT(
      text, AllOf(StartsWith("Switch link " + id + ": degraded\nDeciding trial: "), HasSubstr("\nRETURN RECOMMENDED. "),
                  HasSubstr("cable_label X-5"), HasSubstr("of leaf1: 3 ok"), HasSubstr("* > 10.0.1.2 > 10.0.5.1"),
                  HasSubstr(id + ": 1 of 1 flow\n"), HasSubstr("same links: 2 of 2 flows\n")));
  EXPECT_THAT(part_ticket(id, true), Not(ContainsRegex("leaf[0-9]|spine[0-9]|core[0-9]|10[.]0[.]|X-5|R9|n0:")));
}

TEST_F(ThreeTiers, TicketsHaveTheCountersOfTheirOwnSwitchPorts) {
  const std::string id = spoil_cable(5).id;
  EXPECT_THAT(part_ticket(id), HasSubstr("with --switch-counters"));
  for (const auto& [moment, errors] : {std::pair(Moment::start, 3U), std::pair(Moment::end, 950U)}) {
    const SweptNode leaf{.name = "leaf1",
                         .ports = {{.number = 33, .counts = {.symbol_errors = 41}},
                                   {.number = 34, .counts = {.symbol_errors = errors}}}};
    record.switch_sweeps.push_back(std::make_shared<SwitchSweep>(SwitchSweep{.moment = moment, .nodes = {leaf}}));
  }
  EXPECT_THAT(part_ticket(id), AllOf(ContainsRegex("symbol_error +3 +950\n"), Not(ContainsRegex("symbol_error +41")),
                                     Not(HasSubstr("with --switch-counters"))));
  EXPECT_THAT(part_ticket("leaf1"),
              AllOf(ContainsRegex("symbol_error +3 +950\n"), ContainsRegex("symbol_error +41 +41")));
}

TEST_F(ThreeTiers, NoPartIsReturnedThatIsNotAloneToBlame) {
  const std::string id = spoil_cable(5).id;
  EXPECT_THAT(part_ticket(result.switch_links[6].link.id),
              HasSubstr("NO RETURN RECOMMENDED. The switch link is healthy"));
  EXPECT_THAT(part_ticket("spine0-1"), HasSubstr("NO RETURN RECOMMENDED. No finding names this switch"));
  result.findings[0].candidates = {id, result.switch_links[6].link.id};
  EXPECT_THAT(part_ticket(id), AllOf(HasSubstr("NO RETURN RECOMMENDED. The cause (lossy) lies in one of"),
                                     Not(HasSubstr("Deciding trial"))));
}

TEST_F(ThreeTiers, RedactionCoversSwitchLinksEndsAndLabels) {
  spoil_cable(5);
  result = Redactor({}).redact(std::move(result));
  std::ostringstream json;
  write_result_json(json, result);
  EXPECT_THAT(json.str(), Not(ContainsRegex("leaf[0-9]|spine[0-9]|core[0-9]|10[.]0[.]|X-5|R9")));
  EXPECT_EQ(result.findings[0].part, result.switch_links[5].link.id);
}

}  // namespace
}  // namespace fabric_probe
