#include "diagnosis/optics/optics.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <sstream>

#include "probes/phy/hex_dump.hpp"
#include "probes/phy/saved_reading.hpp"
#include "record/stored_files.hpp"
#include "reports/reports.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

std::string optics_seed(const std::string& name) {
  return read_bytes(source_path("tests/fuzz/seeds/optics") / name, mebibyte);
}

/// Our mlxlink sample, of a dim third lane, with other values for some labels.
std::string mlxlink_with(std::initializer_list<std::pair<std::string, std::string>> changes) {
  std::string text = optics_seed("mlxlink.txt");
  for (const auto& [label, value] : changes) {
    const std::size_t start = text.find(": ", text.find("\n" + label)) + 2;
    text.replace(start, text.find('\n', start) - start, value);
  }
  return text;
}

std::string ethtool_lanes_text(const std::vector<double>& rx_mw, const std::vector<double>& tx_mw) {
  std::string text = "\tIdentifier : 0x11 (QSFP28)\n\tVendor SN : S123\n";
  for (const auto& [label, lanes] :
       {std::pair("Transmit avg optical power ", tx_mw), {"Rcvr signal avg optical power", rx_mw}}) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      text += fmt::format("\t{}(Channel {}) : {:.4f} mW / {:.2f} dBm\n", label, lane + 1, lanes[lane],
                          10 * std::log10(lanes[lane]));
    }
  }
  return text;
}

RunResult judge_optics(const std::string& bytes) {
  return judge_saved_optics(parse_saved_reading(bytes, "port"), "port", {});
}

std::string optics_table_of(const std::string& bytes) {
  std::ostringstream out;
  write_table(out, judge_optics(bytes), {});
  return out.str();
}

std::string optics_refusal(const std::string& bytes) {
  try {
    return "accepted as " + parse_saved_reading(bytes, "port").ports.at(0).format;
  } catch (const InputError& error) {
    return error.what();
  }
}

/// Four lanes of eight are lit. Its rx and tx limits differ, since the two standards store them in opposite orders.
ModuleMemory cmis_memory() {
  ModuleMemory memory{.lower = std::string(128, '\0')};
  for (const int page : {0, 1, 2, 0x11}) {
    memory.pages[page] = std::string(128, '\0');
  }
  const auto put = [&](int page, std::size_t offset, std::initializer_list<int> words) {
    for (const int word : words) {
      memory.pages[page][offset++ - 128] = static_cast<char>(word >> 8);
      memory.pages[page][offset++ - 128] = static_cast<char>(word);
    }
  };
  memory.lower[0] = 0x18;
  memory.lower[14] = 40;
  memory.lower.replace(85, 6, "\x02\x11\x1c\x84\x01\xff");
  memory.pages[0].replace(166 - 128, 4, "S123");
  put(1, 160, {0x0700});
  put(2, 176, {40000, 3000, 35000, 4000});
  put(2, 192, {40000, 1000, 35000, 2000});
  put(0x11, 154, {9000, 9000, 9000, 9000});
  put(0x11, 186, {2500, 2600, 2700, 2800});
  return memory;
}

TEST(SavedOptics, DimLaneWithTheErrorsAndAMarginalRateIsConfirmed) {
  const RunResult result = judge_optics(mlxlink_with({}));
  ASSERT_EQ(result.findings.size(), 1U);
  EXPECT_EQ(result.verdict, Verdict::fault);
  EXPECT_EQ(result.findings[0].code, FindingCode::weak_signal);
  EXPECT_EQ(result.findings[0].direction, Direction::rx);
  EXPECT_THAT(result.findings[0].summary, HasSubstr("lane 3 receives 3.7 dB less than the best, and has 300 times"));
  EXPECT_THAT(result.findings[0].evidence, testing::Contains(HasSubstr("serial S123")));
}

TEST(SavedOptics, TwoOfTheThreeSignsBlameNothing) {
  for (const std::string& text :
       {mlxlink_with({{"Effective Physical Errors", "0"}, {"Effective Physical BER", "15E-255"}}),
        mlxlink_with({{"Raw Physical Errors Per Lane", "1000,200000,900000,3000"}}),
        mlxlink_with({{"Rx Power", "1.2,1.0,-0.5,0.9 [-9..6]"}}),
        mlxlink_with({{"Rx Power", "1.2,-2.5,1.0,0.9 [-9..6]"}})}) {
    EXPECT_EQ(judge_optics(text).verdict, Verdict::healthy) << text;
  }
}

TEST(SavedOptics, MillionsOfCorrectedBitsOnUnevenLanesAreHealthy) {
  EXPECT_THAT(
      optics_table_of("NIC statistics:\n rx_bits_phy: 3000000000000000\n rx_pcs_symbol_err_phy: 0\n"
                      " rx_corrected_bits_phy: 190000000\n rx_err_lane_0_phy: 750000\n rx_err_lane_1_phy: 189250000\n"),
      testing::AllOf(testing::StartsWith("HEALTHY"), HasSubstr("1.0e-15")));
}

TEST(SavedOptics, CopperWithLossOfSignalZeroPowerAndEmptyLimitsIsHealthy) {
  for (const char* const type : {"Passive copper cable", "Active cable (active copper / optics)"}) {
    for (const char* const power : {"0,0,0,0 [0..0]", "-40,-40,-40,-40 [0..0]"}) {
      const RunResult result =
          judge_optics(mlxlink_with({{"Cable Type", type + std::string("\nRx LOS [per lane] : 0,1,1,0")},
                                     {"Temperature", "0 [0..0]"},
                                     {"Rx Power", power},
                                     {"Tx Power", power},
                                     {"Effective Physical Errors", "0"},
                                     {"Effective Physical BER", "15E-255"}}));
      EXPECT_EQ(result.verdict, Verdict::healthy) << type << power;
      EXPECT_TRUE(result.module->ports.at(0).reading.module->rx_mw.empty());
      EXPECT_DOUBLE_EQ(result.links[0].bit_error_bound.value(), 3 / (400e9 * 600));
    }
  }
}

TEST(SavedOptics, DarkLanesAreAFaultBesideLitOnesAndSuspectAlone) {
  EXPECT_THAT(optics_table_of(ethtool_lanes_text({1, 1, 0, 0}, {1, 1, 1, 1})),
              testing::AllOf(testing::StartsWith("FAULT  weak-signal"), HasSubstr("no light on lanes 3, 4")));
  EXPECT_EQ(judge_optics(ethtool_lanes_text({1, 0, 1, 1}, {1, 0, 1, 1})).verdict, Verdict::fault);
  EXPECT_EQ(judge_optics(ethtool_lanes_text({0, 0, 0, 0}, {1, 1, 1, 1})).verdict, Verdict::suspect);
  EXPECT_EQ(judge_optics(ethtool_lanes_text({1, 1, 1, 1, 0, 0, 0, 0}, std::vector(8, 1.0))).verdict, Verdict::suspect);
}

TEST(SavedOptics, LanesAndMonitorsThatTheModuleLacksAreHealthy) {
  const std::vector<double> half{1, 1, 1, 1, 0, 0, 0, 0};
  EXPECT_EQ(judge_optics(ethtool_lanes_text(half, half)).verdict, Verdict::healthy);
  EXPECT_EQ(judge_optics(ethtool_lanes_text({1, 1, 1, 1}, {0, 0, 0, 0})).verdict, Verdict::healthy);
  const std::string one_lane = ethtool_lanes_text({1, 0, 0, 0}, {1, 0, 0, 0});
  EXPECT_EQ(judge_optics(one_lane + "\tTransceiver type : 100G Base-SR4\n").verdict, Verdict::fault);
  const RunResult single = judge_optics(one_lane + "\tTransceiver type : 100GBASE-DR\n");
  EXPECT_EQ(single.verdict, Verdict::healthy);
  std::ostringstream json;
  write_result_json(json, single);
  EXPECT_THAT(json.str(), testing::ContainsRegex("\"rx_dbm\": \\[[ \n]*0[.0]*,[ \n]*null"));
}

TEST(SavedOptics, DarkLanesAreHealthyOnlyBesideALinkThatIsNarrower) {
  const std::pair<std::string, std::string> half_dark{"Rx Power", "1,1,-40,-40"};
  EXPECT_EQ(judge_optics(mlxlink_with({half_dark, {"Width", "2x"}})).verdict, Verdict::healthy);
  EXPECT_EQ(judge_optics(mlxlink_with({half_dark, {"Tx Power", "1,1,-40,-40"}})).verdict, Verdict::fault);
}

TEST(SavedOptics, PowerAndHeatAreJudgedByTheModulesOwnLimits) {
  EXPECT_THAT(optics_table_of(mlxlink_with({{"Rx Power", "-10,-10,-10,-10 [-9..6]"}})), testing::StartsWith("FAULT"));
  EXPECT_THAT(optics_table_of(mlxlink_with({{"Rx Power", "-10,-10,-10,-10 [-13..6]"}})),
              testing::StartsWith("HEALTHY"));
  EXPECT_EQ(
      judge_optics(mlxlink_with({{"Rx Power", "1,1,1,1"}, {"Tx Power", "2,-8,2,2 [-6..6]"}})).findings.at(0).direction,
      Direction::tx);
  EXPECT_EQ(judge_optics(mlxlink_with({{"Rx Power", "1,1,1,1"}, {"Temperature", "83 [-10..80]"}})).verdict,
            Verdict::suspect);
  ModuleMemory memory = cmis_memory();
  memory.pages[0x11][186 - 128] = 6;
  EXPECT_THAT(judge_optics(hex_dump_of(memory)).findings.at(0).summary, HasSubstr("warning limit of -6.99 dBm"));
}

TEST(SavedOptics, UnrepairedErrorsWithoutADimLaneAreLossyAndADownLinkIsNotHealthy) {
  const std::pair<std::string, std::string> even{"Rx Power", "1,1,1,1"};
  EXPECT_EQ(judge_optics(mlxlink_with({even, {"Symbol Errors", "500"}, {"Symbol BER", "2E-12"}})).findings.at(0).code,
            FindingCode::lossy);
  EXPECT_EQ(judge_optics(mlxlink_with({even, {"Symbol Errors", "3"}, {"Symbol BER", "2E-14"}})).verdict,
            Verdict::healthy);
  EXPECT_EQ(judge_optics(mlxlink_with({even})).findings.at(0).severity, Severity::note);
  EXPECT_EQ(judge_optics(mlxlink_with({even, {"Effective Physical BER", "2E-7"}})).verdict, Verdict::suspect);
  EXPECT_EQ(judge_optics(mlxlink_with({even, {"State", "Polling"}})).findings.at(0).code, FindingCode::down);
}

TEST(SavedOptics, ColoursLineEndsAndAPromptChangeNothing) {
  std::string saved = "\xef\xbb\xbfroot@n1:~# mlxlink -m -c\r\n";
  for (const char letter : mlxlink_with({{"State", "\x1b[32mActive\x1b[0m"}})) {
    saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  }
  EXPECT_EQ(optics_table_of(saved + "[root@n1 ~]# "), optics_table_of(mlxlink_with({})));
}

TEST(SavedOptics, EveryLayoutOfADumpGivesTheSameModule) {
  const ModuleMemory memory = cmis_memory();
  std::string binary = memory.lower;
  for (int page = 0; page <= 0x11; ++page) {
    binary += memory.pages.contains(page) ? memory.pages.at(page) : std::string(128, '\0');
  }
  std::string ethtool = "Offset\t\tValues\n------\t\t------";
  std::string xxd;
  for (std::size_t at = 0; at < binary.size(); ++at) {
    const auto byte = static_cast<unsigned char>(binary[at]);
    ethtool += (at % 16 == 0 ? fmt::format("\n0x{:04x}:\t\t", at) : "") + fmt::format("{:02x} ", byte);
    xxd += (at % 16 == 0 ? fmt::format("{:08x}:", at) : "") + fmt::format("{}{:02x}", at % 2 == 0 ? " " : "", byte) +
           (at % 16 == 15 ? "  ab ..\n" : "");
  }
  const ScratchFolder folder;
  folder.write("lower.bin", memory.lower);
  for (const auto& [page, bytes] : memory.pages) {
    folder.write(fmt::format("page{:02x}h.bin", page), bytes);
  }
  for (const ModuleSummary& summary :
       {parse_saved_reading(binary, "a"), parse_saved_reading(ethtool, "b"), parse_saved_reading(xxd, "c"),
        parse_saved_reading(hex_dump_of(memory), "d"), read_saved_reading(folder.path())}) {
    EXPECT_EQ(summary.ports.at(0).reading.module->serial, "S123");
    EXPECT_EQ(summary.ports.at(0).reading.module->rx_mw, (std::vector{0.25, 0.26, 0.27, 0.28}));
    EXPECT_EQ(judge_saved_optics(summary, "port", {}).verdict, Verdict::healthy);
  }
  EXPECT_EQ(judge_optics(binary.substr(0, 256)).verdict, Verdict::incomplete);
  EXPECT_EQ(judge_optics(optics_seed("sff8636.hexdump")).module->ports.at(0).reading.module->rx_mw,
            std::vector(4, 0.8192));
}

TEST(SavedOptics, SfpMonitorsComeFromTheSecondAddress) {
  std::string bytes(512, '\0');
  bytes[0] = 3;
  bytes[92] = 0x60;
  bytes[256 + 104] = 0x10;
  EXPECT_EQ(judge_optics(bytes).module->ports.at(0).reading.module->rx_mw, std::vector{0.4096});
}

TEST(SavedOptics, UnrecognisedOrTruncatedInputIsRefusedWithTheCause) {
  const std::string text = mlxlink_with({});
  const std::string lanes = ethtool_lanes_text({1, 1, 1, 1}, {1, 1, 1, 1});
  const std::string dump = hex_dump_of(cmis_memory());
  for (const auto& [bytes, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "empty"},
           {"dear vendor,\nit is slow\n", "not recognised"},
           {"-E- Failed to open device\n", "Failed to open device"},
           {R"({"status": {"code": 1, "message": "No such device"}})", "No such device"},
           {R"({"nodes": 4})", "not mlxlink's"},
           {optics_seed("mlxlink.json").substr(0, 200), "JSON"},
           {text + text.substr(0, text.find("..6]")), "the port from line 28: port:43: "},
           {text.substr(0, text.find("Module Info")), "-m and -c"},
           {text.substr(0, text.find("Temperature")), "truncated"},
           {text.substr(0, text.find("..6]")), "truncated"},
           {text.substr(0, text.find("Symbol BER")), "truncated"},
           {lanes.substr(0, lanes.rfind("\tRcvr")), "lane 4"},
           {lanes.substr(0, lanes.rfind("000 mW")), "truncated"},
           {dump.substr(0, dump.size() - 20), "page 11h"},
           {cmis_memory().lower, "page 00h"},
           {cmis_memory().lower + "short", "133 bytes"},
           {std::string(256, '\0'), "first byte"}}) {
    EXPECT_THAT(optics_refusal(bytes), HasSubstr(cause)) << bytes;
  }
}

std::string optics_case(const std::string& name) {
  return read_bytes(source_path("tests/cases/optics") / (name + ".txt"), mebibyte);
}

std::string with_replaced(std::string text, std::initializer_list<std::pair<std::string, std::string>> changes) {
  for (const auto& [from, to] : changes) {
    text.replace(text.find(from), from.size(), to);
  }
  return text;
}

Finding only_optics_finding(const std::string& bytes, Verdict verdict) {
  const RunResult result = judge_optics(bytes);
  EXPECT_EQ(result.verdict, verdict) << bytes;
  EXPECT_EQ(result.findings.size(), 1U) << bytes;
  return result.findings.at(0);
}

TEST(OpticsCases, BadSignalWithLinkDownsIsSuspectAndSoIsEitherAlone) {
  const std::string both = optics_case("mlxlink-bad-signal-link-downs");
  EXPECT_THAT(only_optics_finding(both, Verdict::suspect).summary,
              testing::AllOf(HasSubstr("Bad signal integrity"), HasSubstr("went down 7 times in the 10 h")));
  const std::string steady = with_replaced(both, {{": 7", ": 0"}});
  EXPECT_EQ(only_optics_finding(steady, Verdict::suspect).code, FindingCode::weak_signal);
  EXPECT_EQ(only_optics_finding(with_replaced(steady, {{"3E-5", "3E-10"}}), Verdict::healthy).severity, Severity::note);
  const std::string downs =
      with_replaced(both, {{": 15\n", ": 0\n"}, {"Bad signal integrity", "No issue was observed"}});
  EXPECT_EQ(only_optics_finding(downs, Verdict::suspect).code, FindingCode::flapping);
  EXPECT_EQ(only_optics_finding(with_replaced(downs, {{"600.0", "300000"}}), Verdict::healthy).severity,
            Severity::note);
  EXPECT_THAT(optics_table_of(with_replaced(downs, {{": 7", ": 2"}})),
              testing::AllOf(testing::StartsWith("HEALTHY"), HasSubstr("2 link-downs")));
}

TEST(OpticsCases, RawErrorsAreJudgedByWhatTheFecIsSpecifiedFor) {
  const std::string text = optics_case("mlxlink-raw-ber-4e-4");
  EXPECT_THAT(only_optics_finding(text, Verdict::suspect).summary,
              testing::AllOf(HasSubstr("beyond the 2.4e-04"), HasSubstr("resending")));
  EXPECT_EQ(judge_optics(with_replaced(text, {{"4E-4", "1E-4"}})).verdict, Verdict::healthy);
  EXPECT_EQ(judge_optics(with_replaced(text, {{"4E-4", "1E-4"}, {"544", "528"}})).verdict, Verdict::suspect);
}

TEST(OpticsCases, PlainMlxlinkIsJudgedByItsOpcode) {
  const std::string text = optics_case("mlxlink-no-flags-opcode25");
  const Finding finding = only_optics_finding(text, Verdict::suspect);
  EXPECT_EQ(finding.code, FindingCode::low_rate);
  EXPECT_EQ(finding.cause_class, CauseClass::config);
  EXPECT_THAT(finding.summary, HasSubstr("Cable speed not enabled"));
  const Finding unplugged =
      only_optics_finding(with_replaced(text, {{"Active", "Polling"}, {"25", "1024"}}), Verdict::suspect);
  EXPECT_EQ(unplugged.code, FindingCode::down);
  EXPECT_THAT(unplugged.next_step, HasSubstr("plug in"));
  EXPECT_EQ(only_optics_finding(with_replaced(text, {{"25", "999"}}), Verdict::suspect).cause_class,
            CauseClass::unknown);
  EXPECT_THAT(optics_table_of(with_replaced(text, {{"25", "0"}, {"Cable speed not enabled", "No issue was observed"}})),
              testing::StartsWith("HEALTHY  the firmware sees no issue, error rates not read"));
  EXPECT_EQ(judge_optics("Recommendation : Cable speed not enabled\nEffective Physical BER : 15E-255\n").verdict,
            Verdict::suspect);
  EXPECT_EQ(judge_optics(with_replaced(text, {{"25", "1023"}})).verdict, Verdict::incomplete);
}

/// "mlx5_0 ok".
std::vector<std::string> optics_links(const std::string& bytes) {
  std::vector<std::string> links;
  for (const LinkResult& link : judge_optics(bytes).links) {
    links.push_back(fmt::format("{} {}", link.id, name_of(link.status)));
  }
  return links;
}

TEST(OpticsCases, EachPortOfAFileIsALink) {
  using testing::ElementsAre;
  const std::string two = optics_case("mlxlink-two-ports");
  EXPECT_THAT(optics_links(two), ElementsAre("mlx5_0 ok", "mlx5_1 ok"));
  EXPECT_THAT(optics_table_of(two), testing::StartsWith("HEALTHY  all 2 ports ok"));
  const std::string bad = optics_case("mlxlink-raw-ber-4e-4");
  EXPECT_THAT(optics_links(two + "n1:~# mlxlink -d /dev/mst/mt4129_pciconf2 -p 2 -c\n" + bad + bad +
                           "Device: mlx5_9\n-E- Failed to open device mlx5_9\n"),
              ElementsAre("mlx5_0 ok", "mlx5_1 ok", "mt4129_pciconf2/2 suspect", "port suspect", "mlx5_9 untested"));
  const std::string json = optics_seed("mlxlink.json");
  EXPECT_THAT(optics_links(json + R"({"status": {"code": 1, "message": "No such device"}})" + "\n" + json),
              ElementsAre("port#1 ok", "port#2 untested", "port#3 ok"));
  const std::string lit = ethtool_lanes_text({1, 1, 1, 1}, {1, 1, 1, 1});
  const std::string counters = "NIC statistics:\n rx_crc_errors_phy: 900\n rx_packets_phy: 1000\n";
  EXPECT_THAT(
      optics_links("$ ethtool -m eth0\n" + lit + "$ ethtool -m eth1\n" + lit + "$ ethtool -S eth0\n" + counters),
      ElementsAre("eth0#1 ok", "eth1 ok", "eth0#2 suspect"));
  EXPECT_THAT(optics_links("== light ==\n" + lit + "== counters ==\n" + counters), ElementsAre("port suspect"));
  EXPECT_THAT(optics_links("n1: State : Active\nn2: State : Polling\nn2: Status Opcode : 2\nn1: Status Opcode : 0\n"),
              ElementsAre("n1 ok", "n2 down"));
  EXPECT_THAT(optics_links("-----\nn1\n-----\n" + bad + "-----\nn2\n-----\n" + bad),
              ElementsAre("n1 suspect", "n2 suspect"))
      << "clush -b";
}

TEST(OpticsCases, TheNextStepBeginsAtWhatTheModuleStates) {
  const std::string text = optics_case("ethtool-cmis-low-power");
  const Finding held = only_optics_finding(text, Verdict::suspect);
  EXPECT_EQ(held.cause_class, CauseClass::config);
  EXPECT_THAT(held.summary, HasSubstr("the host holds in low power"));
  EXPECT_THAT(held.next_step, testing::Not(HasSubstr("swap")));
  EXPECT_THAT(only_optics_finding(
                  with_replaced(
                      text, {{"0x01 (ModuleLowPwr)", "0x05 (ModuleFault)\n\tModule Fault Cause : 0x01 (TEC runaway)"}}),
                  Verdict::fault)
                  .summary,
              HasSubstr("TEC runaway"));
  EXPECT_THAT(
      only_optics_finding(with_replaced(text, {{"0x01 (ModuleLowPwr)", "0x03 (ModuleReady)"}}), Verdict::suspect)
          .next_step,
      testing::StartsWith("If this port should be up, enable it"));

  ModuleMemory memory = cmis_memory();
  memory.pages[0x11].replace(154 - 128, 8, 8, '\0');
  EXPECT_EQ(only_optics_finding(hex_dump_of(memory), Verdict::suspect).direction, Direction::tx);
  memory.pages[0x11].replace(0, 4, 4, '\x11');
  EXPECT_THAT(only_optics_finding(hex_dump_of(memory), Verdict::suspect).summary,
              HasSubstr("host has turned its lasers off"));
  memory.lower[3] = 0x02;
  EXPECT_THAT(only_optics_finding(hex_dump_of(memory), Verdict::suspect).summary, HasSubstr("low power"));
}

TEST(OpticsCases, AModuleThatWorksInLowPowerIsHealthy) {
  EXPECT_EQ(judge_optics(ethtool_lanes_text({1, 1, 1, 1}, {1, 1, 1, 1}) + "\tPower set : On\n\tPower override : On\n")
                .verdict,
            Verdict::healthy);
}

TEST(OpticsCases, ATemperatureWarningIsANote) {
  EXPECT_THAT(only_optics_finding(optics_case("ethtool-cmis-temperature-warning"), Verdict::healthy).summary,
              HasSubstr("at 72 C, above its warning limit of 70 C"));
}

TEST(OpticsCases, DeclaredMonitorsThatReadZeroAreDark) {
  const auto zeros = [](const std::string& type, const std::string& declared, const std::string& state) {
    return mlxlink_with(
        {{"State", state},
         {"Cable Type", type + "\nCable Technology : 850 nm VCSEL\nDigital Diagnostic Monitoring : " + declared},
         {"Rx Power", "0,0,0,0 [0..0]"},
         {"Tx Power", "0,0,0,0 [0..0]"},
         {"Effective Physical BER", "15E-255"}});
  };
  const std::string cable = "Active cable (active copper / optics)";
  EXPECT_THAT(optics_table_of(zeros("Optical Module (separated)", "Yes", "Active")), HasSubstr("receives no light"));
  EXPECT_THAT(optics_table_of(zeros(cable, "Yes", "Polling")), HasSubstr("receives no light"));
  EXPECT_EQ(judge_optics(zeros(cable, "Yes", "Active")).verdict, Verdict::healthy);
  EXPECT_EQ(judge_optics(zeros("Optical Module (separated)", "No", "Active")).verdict, Verdict::healthy);

  std::string qsfp(256, '\0');
  qsfp[0] = 0x11;
  EXPECT_EQ(judge_optics(qsfp).verdict, Verdict::incomplete);
  qsfp[220] = 0x0c;
  EXPECT_EQ(only_optics_finding(qsfp, Verdict::suspect).direction, Direction::both);
}

TEST(SavedOptics, CapturedFilesReadAsTheirPublishersSay) {
  const auto folder = captured_path("optics");
  if (!folder) {
    GTEST_SKIP() << "the captured files are not beside this checkout";
  }
  struct Captured {
    const char* name;
    std::vector<double> rx_mw;
    Verdict verdict = Verdict::healthy;
  };
  for (const Captured& file :
       std::vector<Captured>{{"mlxlink-bf3-100g-dac.txt", {}},
                             {"mlxlink-cx7-400g-dr4.json", {2.2819, 2.1149, 2.1052, 1.8442}},
                             {"ethtool-S-mlx5.txt", {}},
                             {"ethtool-S-bnxt.txt", {}},
                             {"ethtool-m-style-qsfp28-opae.txt", {0.9603, 0.9210, 1.0281, 1.0220}},
                             {"ethtool-m-sfp28.txt", {0.5964}},
                             {"sff8636-TR-FC85S-N00.bin", {0.7981, 0.8276, 0.8123, 0.8783}},
                             {"sff8636-finisar-qsfp28-dark.hex.txt", std::vector(4, 1e-4), Verdict::suspect},
                             {"cmis-200g-fr4", {0.4032, 0.3969, 0.5812, 0.5176}},
                             {"cmis-400g-lr4", {1.7125, 1.7199, 1.8158, 2.1298}},
                             {"cmis-2x400g-dr4", std::vector(8, 1e-4), Verdict::suspect},
                             {"cmis-400g-cr8-dac", {}}}) {
    const ModuleSummary summary = read_saved_reading(*folder / file.name);
    EXPECT_THAT(summary.ports.at(0).reading.module.value_or(ModuleReading{}).rx_mw,
                Pointwise(DoubleNear(1e-4), file.rx_mw))
        << file.name;
    const RunResult result = judge_saved_optics(summary, file.name, {});
    EXPECT_EQ(result.verdict, file.verdict) << file.name;
    EXPECT_EQ(result.findings.empty(), file.verdict == Verdict::healthy) << file.name;
  }
}

}  // namespace
}  // namespace fabric_probe
