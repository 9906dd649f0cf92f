#include "probes/counters/port_counters.hpp"

#include <gmock/gmock.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <unistd.h>

#include <thread>

#include "probes/counters/rdma_netlink.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

/// A value as a number, the reason for its absence, or "not listed".
std::string counter_text(const CounterSet& values, std::string_view name) {
  for (const CounterValue& value : values) {
    if (value.counter->name == name) {
      return value.absent ? std::string(name_of(*value.absent)) : std::to_string(value.count);
    }
  }
  return "not listed";
}

/// No real adapter has this device's name, so netlink never answers for it.
class CounterFolders : public testing::Test {
 protected:
  std::filesystem::path put(const std::string& file, std::string_view text) const {
    return sysfs.write("class/infiniband/fixture_0/" + file, text);
  }
  PortCounters open_port() const { return {sysfs.path(), port}; }

  ScratchFolder sysfs;
  PortInventory port{.device = "fixture_0", .number = 3, .family = DriverFamily::mlx5, .state = PortState::active};
};

TEST_F(CounterFolders, AFlowReadsErrorsAfreshAndSkipsTrafficTotals) {
  put("ports/3/counters/port_xmit_data", "4000\n");
  put("ports/3/hw_counters/packet_seq_err", "7");
  put("ports/3/hw_counters/lifespan", "12\n");
  const PortCounters counters = open_port();
  EXPECT_EQ(counters.read_all().size(), 2U);
  EXPECT_EQ(counters.cache_lifespan().count(), 0.012);
  put("ports/3/hw_counters/packet_seq_err", "9\n");
  const CounterSet for_flow = counters.read_for_flow().value();
  EXPECT_EQ(counter_text(for_flow, "packet_seq_err"), "9");
  EXPECT_EQ(counter_text(for_flow, "port_xmit_data"), "not listed");
}

TEST_F(CounterFolders, IonicsMisspeltGapsAndUnicastTotalsAreKnown) {
  port.family = DriverFamily::ionic;
  for (const char* name : {"resp_rx_outouf_seq", "resp_tx_pkt_seq_err", "req_rx_pkt_seq_err", "tx_rdma_ucast_bytes"}) {
    put(std::string("ports/3/hw_counters/") + name, "5\n");
  }
  const PortCounters counters = open_port();
  EXPECT_EQ(counter_total(counters.read_for_flow().value(), CounterKind::sequence_error, CounterSide::receiver), 5U);
  EXPECT_EQ(counter_text(counters.read_traffic(), "tx_rdma_ucast_bytes"), "5");
}

TEST_F(CounterFolders, ABusyBroadcomPortIsSeenThoughItsTotalsMoveOnceASecond) {
  port.family = DriverFamily::bnxt_re;
  const auto file = put("ports/3/hw_counters/tx_bytes", "0\n");
  // The adapter's first update comes long after any other port's watch has ended.
  const std::jthread adapter([&](const std::stop_token& stop) {
    for (std::uint64_t gigabytes = 1; !stop.stop_requested(); ++gigabytes) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      std::filesystem::rename(put("next", std::to_string(gigabytes << 30)), file);
    }
  });
  measure_background_traffic(sysfs.path(), {&port, 1});
  EXPECT_GT(port.background_traffic, Gbps{0});
}

TEST_F(CounterFolders, InSwitchdevModeTheyBelongToTheDevice) {
  put("hw_counters/packet_seq_err", "5\n");
  EXPECT_EQ(counter_text(open_port().read_all(), "packet_seq_err"), "5");
}

TEST_F(CounterFolders, WideTotalsReplaceStuckNarrowOnes) {
  put("ports/3/counters/port_xmit_data", "4294967295\n");
  put("ports/3/counters_ext/port_xmit_data_64", "99000000000\n");
  EXPECT_EQ(counter_text(open_port().read_all(), "port_xmit_data"), "99000000000");
  EXPECT_FALSE(open_port().read_for_flow()) << "nothing here counts retries";
}

TEST_F(CounterFolders, OneBadFileSpoilsOnlyItself) {
  put("ports/3/counters/symbol_error", "N/A (no PMA)\n");
  put("ports/3/counters/link_downed/a-folder-fails-on-read", "");
  put("ports/3/hw_counters/out_of_sequence", "18446744073709551615\n");
  put("ports/3/hw_counters/packet_seq_err", "0\n");
  const CounterSet values = open_port().read_all();
  for (const char* name : {"symbol_error", "link_downed", "out_of_sequence"}) {
    EXPECT_EQ(counter_text(values, name), "unreadable") << name;
  }
  EXPECT_EQ(counter_text(values, "packet_seq_err"), "0");
}

TEST_F(CounterFolders, APortWithNoPerformanceAgentHasNoneAndSaysWhy) {
  put("ports/3/counters/symbol_error", "N/A (no PMA)\n");
  EXPECT_TRUE(open_port().read_all().empty());
  EXPECT_THAT(open_port().unreadable_reason(), testing::HasSubstr("no performance agent"));
}

TEST_F(CounterFolders, AContainerWithoutFoldersOrNetlinkGivesBothReasons) {
  const PortCounters counters = open_port();
  EXPECT_TRUE(counters.read_all().empty());
  EXPECT_FALSE(counters.read_for_flow());
  EXPECT_THAT(counters.unreadable_reason(), testing::ContainsRegex("no counter folder.*RDMA netlink"));
}

TEST_F(CounterFolders, AForbiddenFileNeedsRoot) {
  if (geteuid() == 0) {
    GTEST_SKIP() << "root reads every file";
  }
  put("ports/3/hw_counters/packet_seq_err", "0\n");
  std::filesystem::permissions(put("ports/3/counters/symbol_error", "0\n"), std::filesystem::perms::none);
  EXPECT_EQ(counter_text(open_port().read_all(), "symbol_error"), "needs-root");
}

TEST_F(CounterFolders, AQuietPortCarriesZeroAndABlindOneIsUnknown) {
  put("ports/3/counters/port_xmit_data", "4000\n");
  std::vector ports{port, port};
  ports[1].number = 4;
  measure_background_traffic(sysfs.path(), ports);
  EXPECT_EQ(ports[0].background_traffic, Gbps{0});
  EXPECT_EQ(ports[1].background_traffic, std::nullopt);
}

TEST(BackgroundTraffic, IsTheBusierDirectionInWordsOfFourBytes) {
  const auto reading = [](std::uint64_t sent, std::uint64_t received, std::uint64_t packets) {
    const auto named = [](const char* name) { return counter_named(DriverFamily::mlx5, CounterGroup::port, name); };
    return CounterSet{
        {named("port_xmit_data"), sent}, {named("port_rcv_data"), received}, {named("port_rcv_packets"), packets}};
  };
  EXPECT_EQ(traffic_between(reading(0, 0, 0), reading(1000, 250'000'000, 9'000'000), Seconds{2}, 4096), Gbps{4});
}

TEST(BackgroundTraffic, IsEstimatedFromPacketsWhereNothingCountsBytes) {
  const Counter sent = counter_named(DriverFamily::rxe, CounterGroup::hardware, "sent_pkts");
  EXPECT_EQ(traffic_between({{sent, 5}}, {{sent, 125'005}}, Seconds{1}, 1000), Gbps{1});
  EXPECT_EQ(traffic_between({{sent, 5}}, {{sent, 0}}, Seconds{1}, 1000), std::nullopt);
}

TEST(RdmaNetlink, AReplyGivesItsWellFormedEntries) {
  alignas(nlmsghdr) std::array<char, 512> buffer{};
  nlmsghdr* reply = mnl_nlmsg_put_header(buffer.data());
  mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_PORT_INDEX, 1);
  EXPECT_TRUE(parse_counter_reply(*reply).empty());
  nlattr* table = mnl_attr_nest_start(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
  for (const bool has_value : {false, true}) {
    nlattr* entry = mnl_attr_nest_start(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);
    mnl_attr_put_strz(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, "packet_seq_err");
    if (has_value) {
      mnl_attr_put(reply, RDMA_NLDEV_ATTR_PAD, 0, "");
      mnl_attr_put_u64(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, 5'000'000'000);
    }
    mnl_attr_nest_end(reply, entry);
  }
  mnl_attr_nest_end(reply, table);
  const auto counts = parse_counter_reply(*reply);
  ASSERT_EQ(counts.size(), 1U);
  EXPECT_EQ(counts[0].name, "packet_seq_err");
  EXPECT_EQ(counts[0].count, 5'000'000'000U);
}

class CapturedCounters : public testing::Test {
 protected:
  void SetUp() override {
    if (!captured_path("sysfs")) {
      GTEST_SKIP() << "the captured sysfs trees are not beside this checkout";
    }
  }
  static PortCounters open_port(const std::string& tree, const std::string& device, int number = 1) {
    const DriverFamily family = device.starts_with("mlx5") ? DriverFamily::mlx5 : DriverFamily::other;
    return {*captured_path("sysfs") / tree, {.device = device, .number = number, .family = family}};
  }
};

TEST_F(CapturedCounters, AnH100NodeWithTwoCountersAtTheirMaxima) {
  const PortCounters counters = open_port("gpud-h100", "mlx5_1");
  const CounterSet values = counters.read_all();
  EXPECT_EQ(values.size(), 21U + 25U);
  const CounterSet changes = counter_changes(values, counters.read_all());
  EXPECT_EQ(changes.size(), 2U);
  EXPECT_EQ(counter_text(changes, "link_downed"), "saturated");
  EXPECT_EQ(counter_text(changes, "excessive_buffer_overrun_errors"), "saturated");
  EXPECT_EQ(retry_count(changes), 0U);
}

TEST_F(CapturedCounters, OlderAdapters) {
  EXPECT_EQ(retry_count(open_port("procfs", "mlx5_0").read_for_flow().value()), 1U + 131U + 99U);
  EXPECT_EQ(counter_text(open_port("procfs", "hfi1_0").read_all(), "port_rcv_data"), "345091702026");
  EXPECT_EQ(counter_text(open_port("procfs", "mlx4_0", 2).read_all(), "port_xmit_wait"), "3846");
  EXPECT_EQ(counter_text(open_port("node_exporter", "mlx4_0", 2).read_all(), "port_rcv_data"), "4631917");
  EXPECT_TRUE(open_port("node_exporter", "i40iw0").read_all().empty());
}

}  // namespace
}  // namespace fabric_probe
