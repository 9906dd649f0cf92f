#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>
#include <system_error>

#include "record/journal.hpp"
#include "record/local_state.hpp"
#include "record/messages.hpp"
#include "record/stored_files.hpp"
#include "support/text.hpp"
#include "tests/common/files.hpp"
#include "tests/common/refusal.hpp"

namespace fabric_probe {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// The samples are what version 1 wrote. They are never edited: every later release must open them whole.
std::string stored_sample(std::string_view name) {
  return read_text(source_path("tests/record/samples") / name, mebibyte);
}

std::string journal_sample() {
  return stored_sample("journal-v1.jsonl");
}

std::string journal_text(const RunRecord& record) {
  const ScratchFolder folder;
  JournalWriter(folder.path() / "record.jsonl").catch_up(record);
  return read_text(folder.path() / "record.jsonl", mebibyte);
}

/// Later releases may add keys, and may lose or change none.
void expect_all_values_kept(std::string_view original, std::string_view rewritten) {
  for (const auto& step : nlohmann::json::diff(nlohmann::json::parse(original), nlohmann::json::parse(rewritten))) {
    EXPECT_TRUE(step["op"] == "add" || step["path"] == "/version") << step;
  }
}

std::string journal_refusal(std::string_view from, std::string_view to) {
  return refusal_from([&] { parse_journal(edited(journal_sample(), from, to), "record.jsonl"); });
}

std::string baseline_refusal(std::string_view from, std::string_view to) {
  return refusal_from([&] { parse_baseline(edited(stored_sample("baseline-v1.json"), from, to), "b.json"); });
}

TEST(StoredSamples, JournalOfVersion1OpensWhole) {
  const std::string original = journal_sample();
  const RunRecord record = parse_journal(original, "record.jsonl");
  EXPECT_EQ(to_text(record.header.started), "2026-01-31T23:59:59Z");
  EXPECT_EQ(record.header.thresholds.slow_share, 0.05);
  EXPECT_EQ(record.port_of(0).guid, 0xb8cef60300a1b2c3U);
  EXPECT_FALSE(record.port_of(0).software);
  EXPECT_EQ(record.snapshots.at(0).snapshot.ports.at(0).counters.at(0).absent, Absence::saturated);
  EXPECT_EQ(record.flows.at(0).measured.throughput->rate.value, 318.4000000000001);
  EXPECT_EQ(record.flows.at(0).sender_counters->at(0).counter->kind, CounterKind::sequence_error);
  EXPECT_TRUE(record.flows.at(0).receiver_counters) << "read, and unchanged";
  EXPECT_FALSE(record.flows.at(1).receiver_counters) << "never read";

  const std::string rewritten = journal_text(record);
  const auto before = split(trim(original), '\n');
  const auto after = split(trim(rewritten), '\n');
  ASSERT_EQ(after.size(), before.size());
  for (std::size_t line = 0; line < before.size(); ++line) {
    expect_all_values_kept(before[line], after[line]);
  }
}

TEST(StoredSamples, BaselineOfVersion1OpensWhole) {
  const Baseline baseline = read_baseline(source_path("tests/record/samples/baseline-v1.json"));
  EXPECT_EQ(baseline.links.at(0).tx, Gbps{391.25});
  EXPECT_EQ(baseline.links.at(1).tx, std::nullopt);
  std::ostringstream out;
  write_baseline(out, baseline);
  expect_all_values_kept(stored_sample("baseline-v1.json"), out.str());
}

TEST(StoredSamples, PortHistoryOfVersion1OpensWhole) {
  const auto ports = read_port_history(source_path("tests/record/samples/port-history-v1.json"));
  EXPECT_EQ(ports.at(0).link_downs, 4U);
  std::ostringstream out;
  write_port_history(out, ports);
  expect_all_values_kept(stored_sample("port-history-v1.json"), out.str());
}

TEST(StoredSamples, LocalStateOfVersion1OpensWhole) {
  const LocalState state = read_local_state(source_path("tests/record/samples/local-state-v1.json"));
  EXPECT_EQ(state.events.at(0).kind, LocalEventKind::flap);
  std::ostringstream out;
  write_local_state(out, state);
  expect_all_values_kept(stored_sample("local-state-v1.json"), out.str());
}

TEST(StoredForms, SimulationIsNamedOnTheFirstLineOfEveryFile) {
  std::ostringstream baseline;
  std::ostringstream result;
  write_baseline(baseline, {.source = Source::simulated});
  write_result_json(result, {.source = Source::simulated});
  for (const std::string& text : {baseline.str(), result.str(), journal_text({{.source = Source::simulated}})}) {
    EXPECT_THAT(text.substr(0, text.find('\n')), HasSubstr("\"simulated\""));
  }
}

TEST(Journal, CutAnywhereKeepsEveryWholeLine) {
  const std::string text = journal_sample();
  const std::size_t first_flow_end = text.find('\n', text.find(R"({"kind":"flow")"));
  for (std::size_t size = text.find('\n'); size + 1 < text.size(); size += 37) {
    const RunRecord record = parse_journal(text.substr(0, size), "record.jsonl");
    EXPECT_EQ(record.flows.empty(), size < first_flow_end) << size;
    EXPECT_FALSE(record.end) << size;
  }
}

TEST(Journal, ZerosLeftByAPowerCutAreATornLine) {
  EXPECT_EQ(parse_journal(journal_sample() + std::string(512, '\0'), "record.jsonl").flows.size(), 2U);
}

TEST(Journal, TornLineInTheMiddleIsRefused) {
  EXPECT_THAT(journal_refusal(R"("host":"n2",)", R"("host":)"), StartsWith("record.jsonl:4: not valid JSON"));
}

TEST(Journal, KeysAndKindsOfALaterReleaseAreSkipped) {
  const std::string text = edited(journal_sample(), R"({"kind":"end",)",
                                  "{\"kind\":\"optics\",\"link\":99}\n{\"kind\":\"end\",\"mood\":{\"a\":[1]},");
  EXPECT_EQ(parse_journal(text, "record.jsonl").end->elapsed, Seconds(7.25));
}

TEST(Journal, NewerVersionIsRefusedByName) {
  EXPECT_THAT(journal_refusal(R"("version":1)", R"("version":2)"),
              HasSubstr("fabric-probe-journal version 2, and this release reads up to version 1"));
}

TEST(Journal, EveryBadIndexOrRangeIsNamedWithItsLine) {
  const std::vector<std::array<std::string_view, 3>> damage{
      {R"("slow-share":0.05)", R"("slow-share":5)", ":1: thresholds.slow-share: must be a number from 0.001 to 0.99"},
      {R"("port":0,"distance")", R"("port":2,"distance")", ":2: gpus: refers to port 2, out of 2 ports"},
      {R"("ports":[0,1])", R"("ports":[0,7])", ":2: shared_limits: refers to port 7"},
      {R"("state":"active")", R"("state":"up")", ":2: ports[0].state: must be one of unknown, down"},
      {R"("node":1,"port":0)", R"("node":3,"port":0)", ":6: refers to node 3"},
      {R"("node":1,"port":0)", R"("node":2,"port":0)", ":6: refers to port 0, out of 0 ports"},
      {R"("node":1,"port":0)", R"("node":0,"port":0)", ":6: port 0 of node 0 is a link already"},
      {R"("rail":0,)", R"("rail":-1,)", ":5: rail: must be a whole number from 0 to 65535, not -1"},
      {R"("position_rail":1)", R"("position_rail":2000000000)", ":6: position_rail: must be"},
      {R"("node":2,"at_s")", R"("node":9,"at_s")", ":7: refers to node 9"},
      {R"("names":0)", R"("names":1)", ":9: snapshot.ports[0].counters.names: refers to counter list 1"},
      {R"(255},12])", R"(255}])", ":9: snapshot.ports[0].counters.values: has 1 value for 2 names"},
      {R"("node":1,"moment")", R"("node":2,"moment")", ":10: refers to port 0"},
      {R"("node":1,"moment")", R"("node":3,"moment")", ":10: refers to node 3"},
      {R"("gpu":0})", R"("gpu":1})", ":11: refers to GPU 1"},
      {R"("gbps":318.4)", R"("gbps":-318.4)", ":11: measured.throughput.gbps: must be a number from 0"},
      {R"("sender":{"link":1})", R"("sender":{"link":2})", ":12: refers to link 2"},
      {R"("sender":{"link":1})", R"("sender":{})", ":12: plan.sender: \"link\" is missing"}};
  for (const auto& [from, to, message] : damage) {
    EXPECT_THAT(journal_refusal(from, to), StartsWith("record.jsonl" + std::string(message)));
  }
}

TEST(Journal, FilesThatAreNoJournalAreRefused) {
  const ScratchFolder folder;
  const auto refusal = [](const std::filesystem::path& file) { return refusal_from([&] { read_journal(file); }); };
  EXPECT_THAT(refusal(folder.path() / "absent"), HasSubstr("absent: cannot be read: No such file"));
  EXPECT_THAT(refusal(folder.path()), HasSubstr("Is a directory"));
  EXPECT_THAT(refusal(folder.write("empty", "\n")), HasSubstr("is empty"));
  EXPECT_THAT(refusal(folder.write("other", "{\"schema\":1}\n")), HasSubstr(":1: not a fabric-probe-journal file"));
  EXPECT_THAT(refusal(folder.write("twice", journal_sample() + journal_sample())), HasSubstr(":14: a second run"));
  std::filesystem::resize_file(folder.write("huge", ""), 9000 * mebibyte);
  EXPECT_THAT(refusal(folder.path() / "huge"), HasSubstr("larger than the limit"));
}

TEST(Journal, InvalidUtf8FromADeviceIsKeptAsATerminalShowsIt) {
  const std::string host = "n\xff\xc3";
  const RunRecord read = parse_journal(journal_text({.nodes = {{.host = host}}}), "record.jsonl");
  EXPECT_EQ(read.nodes.at(0).host, printable(host));
}

TEST(Journal, CounterNamesAreWrittenOnceForLikePorts) {
  RunRecord record = parse_journal(journal_sample(), "record.jsonl");
  record.snapshots.resize(20, record.snapshots.front());
  const std::string text = journal_text(record);
  EXPECT_EQ(text.find("counters/link_downed"), text.rfind("counters/link_downed"));
}

TEST(Journal, FullDiskThrowsWithTheCause) {
  JournalWriter journal("/dev/full");
  EXPECT_THAT([&] { journal.catch_up({}); }, testing::ThrowsMessage<std::system_error>(HasSubstr("No space left")));
}

TEST(BaselineFile, MistakesAreNamedWithTheirLine) {
  EXPECT_THAT(baseline_refusal("\"runs\": 3,", "\"runs\": 3"), StartsWith("b.json:4: not valid JSON"));
  EXPECT_THAT(baseline_refusal("\"runs\": 3", "\"runs\": 1e999"), StartsWith("b.json:3: not valid JSON"));
  EXPECT_THAT(baseline_refusal("391.25", "\"fast\""), StartsWith("b.json:15: links[0].tx_gbps: must be a number"));
  EXPECT_THAT(baseline_refusal("0xb8ce", "0xzzce"), StartsWith("b.json:15: links[0].guid: must be hexadecimal"));
  EXPECT_EQ(baseline_refusal(R"("host": "n1", )", ""), "b.json:16: links[1]: \"host\" is missing");
  EXPECT_THAT(baseline_refusal("2026-01-31T", "yesterday "), StartsWith("b.json:2: approved: must be a time"));
  EXPECT_THAT(baseline_refusal("-baseline", "-journal"), StartsWith("b.json:1: format: must be"));
}

TEST(BaselineFile, TimeInAnyZoneIsTheSameMoment) {
  const std::string sample = stored_sample("baseline-v1.json");
  for (const char* time : {"2026-01-31 23:59:59.25+00:00", "2026-02-01T05:29:59.250000+0530"}) {
    EXPECT_EQ(parse_baseline(edited(sample, "2026-01-31T23:59:59.250Z", time), "b.json").approved,
              parse_baseline(sample, "b.json").approved);
  }
}

TEST(BaselineFile, EndlessNestingIsRefusedAndBracketsInTextAreNot) {
  const std::string brackets(100, '[');
  EXPECT_THAT(baseline_refusal("0.97", brackets), StartsWith("b.json:4: nested deeper than the limit"));
  EXPECT_EQ(baseline_refusal("n1", "\\\"" + brackets), "accepted");
}

TEST(Wire, DamagedMessagesAreRefused) {
  const std::string whole = encode(Reply{NodeInventory{.host = "n0"}});
  EXPECT_THROW(decode_reply(whole.substr(0, whole.size() - 1)), InputError);
  EXPECT_THROW(decode_reply(whole + "?"), InputError);
  EXPECT_THROW(decode_request(whole), InputError);
  EXPECT_THROW(decode_request(R"({"type":0,"body":{}})"), InputError) << "the first release's form";
  EXPECT_THROW(decode_reply(encode(Reply{NodeInventory{.gpus = {{.port = 0}}}})), InputError);
}

}  // namespace
}  // namespace fabric_probe
