#include "probes/phy/collect.hpp"

#include <gmock/gmock.h>
#include <net/if.h>
#include <sched.h>
#include <sys/wait.h>

#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "probes/phy/kernel_ethtool.hpp"
#include "support/input.hpp"
#include "support/subprocess.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

/// An InfiniBand port, and a folder in which a script stands in for the vendor's tool.
class FakeLinkTool : public testing::Test {
 protected:
  /// The script logs its arguments in `calls`, beside itself.
  void install(const std::string& name, const std::string& script) const {
    std::filesystem::permissions(folder.write(name, "#!/bin/sh\necho \"$@\" >> \"${0%/*}/calls\"\n" + script),
                                 std::filesystem::perms::owner_all);
  }
  std::string written(const std::string& name) const { return read_bytes(folder.path() / name, mebibyte); }
  std::shared_ptr<const PhysicalReading> collect(PhysicalRequest request = {.time_limit = Seconds{60}}) const {
    request.program_folders = "/nonexistent:" + folder.path().string();
    request.sysfs_root = folder.path();
    return collect_physical(port, request);
  }
  bool appears(const std::string& name) const {
    for (int tries = 0; tries < 6000 && !std::filesystem::exists(folder.path() / name); ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return std::filesystem::exists(folder.path() / name);
  }
  /// It waits for the file `go`, then prints more than a pipe holds. Any signal that it is sent ends it early.
  void install_late_tool() const {
    install("mlxlink", R"(cd "${0%/*}"; [ -e go ] && exit; touch started
      while [ ! -e go ]; do [ -e calls ] || exit; sleep 0.02; done
      head -c 100000 /dev/zero && echo late >&2 && touch finished)");
  }

  ScratchFolder folder;
  PortInventory port{.device = "mlx5_3",
                     .family = DriverFamily::mlx5,
                     .link_layer = LinkLayer::infiniband,
                     .pci = PciAddress{.bus = 0x44}};
  std::filesystem::path sample = source_path("tests/fuzz/seeds/optics/mlxlink.json");
};

TEST_F(FakeLinkTool, HealthyPortIsReadWithReadOnlyFlagsAndKeepsNoRawOutput) {
  install("mstlink", "cat '" + sample.string() + "'");
  const auto reading = collect({.closing = true, .time_limit = Seconds{60}});
  EXPECT_EQ(written("calls"), "-d 0000:44:00.0 -m -c --json\n");
  EXPECT_EQ(reading->module.value().serial, "S123");
  EXPECT_THAT(reading->errors.value().raw_errors_by_lane, testing::ElementsAre(1, 2, 3, 4));
  EXPECT_TRUE(reading->outputs.empty());
  EXPECT_TRUE(reading->uncollected.empty());
}

TEST_F(FakeLinkTool, PortInQuestionKeepsTheUneditedOutputAndItsRetransmissions) {
  install("mlxlink", R"(case $3 in --amber_collect)
    printf 'Port,PlrRcvCodes,PlrRcvCodeErr,PlrXmitCodes,PlrXmitRetryCodes\n1,1000,30,2000,4\n' > "$4";;
    *) cat ')" + sample.string() +
                         "';; esac");
  const auto reading = collect({.closing = true, .in_question = true, .time_limit = Seconds{60}});
  ASSERT_EQ(reading->outputs.size(), 2U);
  EXPECT_EQ(reading->outputs[0].command, "mlxlink -d 0000:44:00.0 -m -c --json");
  EXPECT_EQ(reading->outputs[0].text, read_bytes(sample, mebibyte));
  EXPECT_EQ(reading->errors->plr.value().received_code_errors, 30U);
  EXPECT_EQ(reading->errors->plr->resent_codes, 4U);
}

TEST_F(FakeLinkTool, MissingAndFailingToolsAreEachOneReason) {
  const auto only_reason = [](const std::string& words) {
    return testing::ElementsAre(testing::Field(&Uncollected::why, testing::HasSubstr(words)));
  };
  EXPECT_THAT(collect()->uncollected, only_reason("neither mlxlink nor mstlink"));
  install("mlxlink", "echo \"-E- Failed to open $2\"; exit 1");
  EXPECT_THAT(collect()->uncollected, only_reason(geteuid() == 0 ? "Failed to open DEVICE" : "needs root"));
  install("mlxlink", "exec yes");
  EXPECT_THAT(collect()->uncollected, only_reason("printed too much"));
}

TEST_F(FakeLinkTool, LateToolIsLeftToFinishAndKeepsItsAdapterToItself) {
  folder.write("bus/pci/devices/0000:44:00.0/vendor", "");
  folder.write("bus/pci/devices/0000:45:00.0/vendor", "");
  install_late_tool();
  const PhysicalRequest brief{.time_limit = Seconds{0.5}};
  EXPECT_EQ(collect(brief)->uncollected.at(0).why, "mlxlink did not answer in time, and was left to finish");
  ASSERT_TRUE(appears("started"));
  port.pci->function = 1;
  EXPECT_THAT(collect(brief)->uncollected.at(0).why, testing::HasSubstr("an earlier mlxlink"));
  EXPECT_EQ(written("calls"), "-d 0000:44:00.0 -m -c --json\n");
  port.pci = PciAddress{.bus = 0x45};
  EXPECT_THAT(collect(brief)->uncollected.at(0).why, testing::HasSubstr("left to finish"));

  folder.write("go", "");
  EXPECT_TRUE(appears("finished"));
  port.pci = PciAddress{.bus = 0x44, .function = 1};
  collect();
  EXPECT_THAT(written("calls"), testing::HasSubstr("-d 0000:44:00.1"));
}

TEST_F(FakeLinkTool, ToolOutlivesAKillOfTheProbesProcessGroup) {
  install_late_tool();
  const pid_t probe = fork();
  ASSERT_GE(probe, 0);
  if (probe == 0) {
    setsid();
    collect();
    _exit(0);
  }
  EXPECT_TRUE(appears("started"));
  EXPECT_EQ(kill(-probe, SIGKILL), 0);
  waitpid(probe, nullptr, 0);
  EXPECT_THAT(collect({.time_limit = Seconds{0.1}})->uncollected.at(0).why, testing::HasSubstr("an earlier mlxlink"));
  folder.write("go", "");
  EXPECT_TRUE(appears("finished"));
}

TEST_F(FakeLinkTool, ReadingsOfOneAdapterTakeTurns) {
  install("mlxlink", R"(cd "${0%/*}"; mkdir running || touch overlapped; sleep 0.05; rmdir running; cat ')" +
                         sample.string() + "'");
  const PhysicalRequest request{.in_question = true, .time_limit = Seconds{60}};
  auto other = std::async(std::launch::async, [&] { return collect(request); });
  EXPECT_TRUE(collect(request)->errors);
  EXPECT_TRUE(other.get()->errors);
  EXPECT_EQ(std::ranges::count(written("calls"), '\n'), 4);
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "overlapped"));
}

TEST_F(FakeLinkTool, ToolThatIsTurnedOffIsNeverStarted) {
  install("mlxlink", "");
  EXPECT_THAT(collect({.skip_mlxlink = true})->uncollected.at(0).why, testing::HasSubstr("--mlxlink off"));
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "calls"));
}

TEST_F(FakeLinkTool, SoftwareDeviceStartsNothing) {
  install("mlxlink", "");
  port.software = true;
  EXPECT_EQ(collect(), nullptr);
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "calls"));
}

TEST_F(FakeLinkTool, ProgramGetsItsWordsUnexpandedAndIsKilledPastItsOutputLimit) {
  install("endless", "exec yes");
  const ProgramRun run = run_program(folder.path() / "endless", {"$HOME;*"}, {Seconds{60}, 1000});
  EXPECT_EQ(run.end, ProgramEnd::too_much_output);
  EXPECT_EQ(run.output.size(), 1000U);
  EXPECT_EQ(written("calls"), "$HOME;*\n");
  EXPECT_EQ(run_program(folder.path() / "absent", {}).end, ProgramEnd::not_started);
  EXPECT_FALSE(find_program("endless", std::filesystem::relative(folder.path()).string()));
}

TEST(ModuleFetch, LatchedFlagsAreNeverRead) {
  struct Latched {
    char identifier;
    int page;
    std::size_t first;
    std::size_t last;
  };
  for (const Latched latched : {Latched{0x11, 0, 3, 21}, {0x19, 0, 8, 11}, {0x19, 0x11, 134, 152}}) {
    const ModuleMemory memory = fetch_module_memory([&](const MemorySpan& span) {
      EXPECT_FALSE(span.page == latched.page && span.offset <= latched.last &&
                   span.offset + span.length > latched.first);
      EXPECT_EQ(span.offset / 128, (span.offset + span.length - 1) / 128);
      return std::string(span.length, latched.identifier);
    });
    EXPECT_EQ(memory.lower.size(), 128U);
    EXPECT_EQ(memory.pages.at(latched.identifier == 0x11 ? 3 : 0x11).size(), 128U);
  }
}

void check_kernel_on_a_veth() {
  ASSERT_TRUE(run_program(find_program("ip", "/usr/sbin:/sbin:/usr/bin:/bin").value(),
                          {"link", "add", "near", "type", "veth", "peer", "name", "far"}, {Seconds{60}})
                  .succeeded());
  EXPECT_EQ(statistic_named({.statistics = interface_statistics("near")}, "peer_ifindex"), if_nametoindex("far"));
  PortInventory port{.link_layer = LinkLayer::ethernet, .netdev = "near"};
  const PhysicalRequest request{.closing = true, .in_question = true, .time_limit = Seconds{60}};
  const auto reading = collect_physical(port, request);
  EXPECT_THAT(reading->outputs.at(0).text, testing::HasSubstr("peer_ifindex: "));
  EXPECT_THAT(reading->uncollected.at(1).why, testing::HasSubstr("not supported"));
  port.pci = PciAddress{};
  EXPECT_TRUE(collect_physical(port, request)->outputs.empty());
}

TEST(KernelEthtool, VethGivesItsStatisticsAndNoModule) {
  bool isolated = false;
  std::thread([&] {  // the namespace is this thread's alone, and ends with it
    isolated = unshare(CLONE_NEWNET) == 0;
    if (isolated) {
      check_kernel_on_a_veth();
    }
  })
      .join();
  if (!isolated) {
    GTEST_SKIP() << "a network namespace needs root";
  }
}

}  // namespace
}  // namespace fabric_probe
