#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/runner/program_fixture.hpp"

namespace fabric_probe {
namespace {

using testing::HasSubstr;
using testing::Not;

class TicketCommand : public ProgramFixture {
 protected:
  static constexpr const char* link = "n1:mlx5_0:1";
  static constexpr const char* dim_link = R"({"kind": "dim-lane", "link": "n1:mlx5_0:1"})";

  Words simulating_as_root(const std::string& faults) const {
    scratch.write("scenario.json", R"({"nodes": 6, "rails": 2, "root": true, "faults": [)" + faults + "]}");
    return {"--per-link", "--simulate", "scenario.json"};
  }

  void save_run(const std::string& faults) const { program(simulating_as_root(faults) + Words{"--out", "run"}); }

  /// A return is recommended only from a measured run, and no hardware is at hand.
  void relabel_run_as_measured() const { replace_in("run/record.jsonl", R"("simulated")", R"("measured")"); }

  void replace_in(const std::string& file, const std::string& old_text, const std::string& new_text) const {
    std::string text = contents(file);
    ASSERT_THAT(text, HasSubstr(old_text));
    for (auto at = text.find(old_text); at != std::string::npos; at = text.find(old_text, at + new_text.size())) {
      text.replace(at, old_text.size(), new_text);
    }
    scratch.write(file, text);
  }

  ProgramOutcome ticket(const Words& more = {}, const std::string& id = link) const {
    return program(Words{"ticket", "run", "--link", id, "--out", "t.tar.gz"} + more);
  }

  ProgramOutcome shell(const std::string& command) const { return execute({"/bin/sh", "-c", command}); }
  std::string packed(const std::string& file) const {
    return shell("tar -xzOf t.tar.gz --wildcards '*/" + file + "'").out;
  }

  nlohmann::json repair_check(const std::string& faults, const Words& since = {"--since", "run"}) const {
    const auto outcome = program(simulating_as_root(faults) + Words{"--link", link, "--format", "json"} + since);
    return nlohmann::json::parse(outcome.out).at("repairs").at(0);
  }
};

TEST_F(TicketCommand, PrintsThePageThatItPacksWithTheEvidence) {
  save_run(lossy_link);
  relabel_run_as_measured();
  const ProgramOutcome outcome = ticket({"--instance-id", "i-0123"});
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_EQ(outcome.out, packed("summary.txt"));
  EXPECT_LE(occurrences_in(outcome.out, "\n"), 60U);
  for (const char* part :
       {"\nRETURN RECOMMENDED", "Finding: lossy, direction tx", "(UTC)", "GUID 0x", "firmware", "leaf0-0:p7", "i-0123",
        "proved good", "--per-link --link n1:mlx5_0:1", "Swapped the cable"}) {
    EXPECT_THAT(outcome.out, HasSubstr(part));
  }
  EXPECT_THAT(packed("counters.txt"), testing::ContainsRegex("packet_seq_err +[0-9]+ +[0-9]+ +\\+[1-9]"));
  EXPECT_THAT(packed("not-collected.txt"), HasSubstr("switch-side counters"));
}

TEST_F(TicketCommand, ChecksumsCoverEveryFileAndCatchAnEdit) {
  save_run(lossy_link);
  ticket();
  const ProgramOutcome check = shell("tar -xzf t.tar.gz && cd *ticket-* && sha256sum --check --strict SHA256SUMS");
  EXPECT_EQ(check.code, 0) << check.err;
  EXPECT_EQ(occurrences_in(check.out, ": OK") + 1, occurrences_in(shell("tar -tzf t.tar.gz").out, "\n"));
  EXPECT_NE(shell("cd *ticket-* && echo >> flows.txt && sha256sum --check SHA256SUMS").code, 0);
}

TEST_F(TicketCommand, NeedsOnlyTheRecordAndAlwaysGivesTheSameBytes) {
  save_run(lossy_link);
  ticket();
  const std::string first = contents("t.tar.gz");
  shell("rm scenario.json t.tar.gz run/result.json run/report.html run/metrics.prom");
  ticket();
  EXPECT_EQ(contents("t.tar.gz"), first);
}

TEST_F(TicketCommand, MarksEveryFileOfASimulationAndRecommendsNothing) {
  save_run(lossy_link);
  EXPECT_THAT(ticket().out, HasSubstr("NO RETURN RECOMMENDED. The run is simulated"));
  EXPECT_EQ(shell("tar -xzf t.tar.gz && cd simulated-ticket-* && grep -rL SIMULATED .; echo done").out, "done\n");
}

TEST_F(TicketCommand, NamesTheCableAndItsDimLane) {
  save_run(dim_link);
  EXPECT_THAT(ticket().out, testing::AllOf(HasSubstr("SIM0000002"), HasSubstr("lane 3")));
  EXPECT_THAT(packed("physical.txt"), testing::ContainsRegex("rx power, lane 3 .*-4.0"));
}

TEST_F(TicketCommand, RefusesAReturnAndSaysWhy) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "The link is healthy"},
      {R"({"kind": "mtu", "link": "n1:mlx5_0:1"})", "This is a configuration fault (mtu-mismatch)"},
      {R"({"kind": "rail", "rail": 0, "value": 0.7})", "The link is a victim of a wider fault"},
      {R"({"kind": "gpu-path", "link": "n1:mlx5_0:1", "value": 0.5})", "The fault lies on the host's path to a GPU"}};
  for (const auto& [fault, reason] : cases) {
    save_run(fault);
    relabel_run_as_measured();
    const std::string page = ticket().out;
    EXPECT_THAT(page, HasSubstr(std::string("NO RETURN RECOMMENDED. ") + reason));
    EXPECT_THAT(page, Not(HasSubstr("Swapped the cable")));
  }
}

TEST_F(TicketCommand, RedactsEveryFileAndTheirNamesAlike) {
  save_run(lossy_link);
  replace_in("run/record.jsonl", R"("n1")", R"("Gpu-17.hall2.example.org")");
  const std::string id = "Gpu-17.hall2.example.org:mlx5_0:1";
  ASSERT_THAT(ticket({}, id).out, HasSubstr("Gpu-17"));
  const ProgramOutcome outcome = ticket({"--redact", "--physical-host", "rack9-u4"}, id);
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_EQ(shell("zcat t.tar.gz | grep -aioE 'gpu-17|hall2|rack9|leaf0|fe80:|\\bn[0-5]\\b'").out, "");
  const std::string first_line = outcome.out.substr(outcome.out.find("RDMA link ") + 10);
  const std::string alias = first_line.substr(0, first_line.find(": "));
  EXPECT_THAT(alias, testing::EndsWith(":mlx5_0:1"));
  EXPECT_THAT(packed("flows.txt"), HasSubstr(alias));
}

TEST_F(TicketCommand, AHostileHostNameStaysTextInThePageAndTheArchive) {
  save_run(lossy_link);
  replace_in("run/record.jsonl", R"("n1")", R"("../$(x)\u001b[2J")");
  const auto result = nlohmann::json::parse(program({"report", "run", "--format", "json"}).out);
  const ProgramOutcome outcome = ticket({}, result.at("findings").at(0).at("links").at(0));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::AllOf(Not(HasSubstr("\x1b")), HasSubstr("--link '../$(x)")));
  EXPECT_THAT(shell("tar -tzf t.tar.gz").out, testing::MatchesRegex("([-_A-Za-z0-9]+/[-.A-Za-z0-9]+\n)+"));
}

TEST_F(TicketCommand, BadUsageNamesTheFlagAndLosesNothing) {
  save_run(lossy_link);
  const std::string record = contents("run/record.jsonl");
  const std::pair<Words, const char*> cases[] = {
      {{"run", "--out", "t.tar.gz"}, "--link: is needed"},
      {{"run", "--link", link}, "--out: is needed"},
      {{"run", "--link", "n1:mlx5_9:1", "--out", "t.tar.gz"}, "that host has n1:mlx5_0:1"},
      {{"run", "--link", link, "--out", "run/record.jsonl"}, "the run's own record"},
      {{"run", "--link", link, "--out", "run/record.jsonl/t.tar.gz"}, "--out: cannot write"},
      {{"absent", "--link", link, "--out", "t.tar.gz"}, "absent"}};
  for (const auto& [words, message] : cases) {
    const ProgramOutcome outcome = program(Words{"ticket"} + words);
    EXPECT_EQ(outcome.code, 64) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_FALSE(exists("t.tar.gz"));
  EXPECT_EQ(contents("run/record.jsonl"), record);
}

using RepairAfterTicket = TicketCommand;

TEST_F(RepairAfterTicket, IsFixedOnlyOnceTheFaultIsGone) {
  save_run(lossy_link);
  EXPECT_EQ(repair_check(lossy_link).at("outcome"), "not-fixed");
  const nlohmann::json check = repair_check("");
  EXPECT_EQ(check.at("outcome"), "fixed");
  EXPECT_EQ(check.at("earlier_code"), "lossy");
  EXPECT_EQ(check.at("cable"), "same");
}

TEST_F(RepairAfterTicket, FindsTheEarlierRunAmongTheSavedOnes) {
  program(simulating_as_root(lossy_link));
  program(simulating_as_root(""));
  EXPECT_EQ(repair_check("", {}).at("outcome"), "fixed");
}

TEST_F(RepairAfterTicket, CannotTellWhileAWiderFaultHidesTheLink) {
  save_run(lossy_link);
  EXPECT_EQ(repair_check(R"({"kind": "freeze", "host": "n1"})").at("outcome"), "could-not-tell");
}

TEST_F(RepairAfterTicket, SaysWhetherTheCablesSerialChanged) {
  save_run(dim_link);
  EXPECT_EQ(repair_check(dim_link).at("cable"), "same");
  replace_in("run/record.jsonl", "SIM0000002", "OLD42");
  const ProgramOutcome outcome = program(simulating_as_root(dim_link) + Words{"--link", link, "--since", "run"});
  EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("not fixed"), HasSubstr("changed from OLD42 to SIM0000002")));
}

TEST_F(RepairAfterTicket, RefusesAnEarlierRunThatCannotBeCompared) {
  save_run(lossy_link);
  EXPECT_THAT(program(simulating() + Words{"--since", "run"}).err, HasSubstr("--since: needs --link"));
  relabel_run_as_measured();
  const ProgramOutcome outcome = program(simulating() + Words{"--link", link, "--since", "run"});
  EXPECT_EQ(outcome.code, 64);
  EXPECT_THAT(outcome.err, HasSubstr("cannot be compared with a simulated run"));
}

}  // namespace
}  // namespace fabric_probe
