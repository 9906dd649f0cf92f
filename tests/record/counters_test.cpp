#include "record/counters.hpp"

#include <gtest/gtest.h>

namespace fabric_probe {
namespace {

Counter driver_counter(std::string_view name, DriverFamily family = DriverFamily::mlx5) {
  return counter_named(family, CounterGroup::hardware, name);
}

Counter common_counter(std::string_view name) {
  return counter_named(DriverFamily::mlx5, CounterGroup::port, name);
}

/// The change as a number, or the reason for its absence.
std::string change_text(Counter counter, std::uint64_t before, std::uint64_t after) {
  const CounterSet changes = counter_changes({{counter, before}}, {{counter, after}});
  if (changes.empty()) {
    return "unchanged";
  }
  return changes[0].absent ? std::string(name_of(*changes[0].absent)) : std::to_string(changes[0].count);
}

TEST(CounterTable, ANameIsHeldOnceForEachFamily) {
  EXPECT_EQ(driver_counter("duplicate_request"), driver_counter(std::string("duplicate_request")));
  EXPECT_EQ(driver_counter("duplicate_request")->bits, 32);
  EXPECT_EQ(driver_counter("duplicate_request", DriverFamily::rxe)->bits, 64);
}

TEST(CounterTable, LostDataShowsAtBothEndsInEachFamily) {
  for (const auto& [family, at_sender, at_receiver] :
       {std::tuple{DriverFamily::mlx5, "packet_seq_err", "out_of_sequence"},
        std::tuple{DriverFamily::rxe, "rcvd_seq_err", "out_of_seq_request"},
        std::tuple{DriverFamily::bnxt_re, "seq_err_naks_rcvd", "oos_drop_count"},
        std::tuple{DriverFamily::other, "req_rx_pkt_seq_err", "resp_rx_outof_seq"}}) {
    const CounterSet values{{driver_counter(at_sender, family), 3}, {driver_counter(at_receiver, family), 5}};
    EXPECT_EQ(counter_total(values, CounterKind::sequence_error, CounterSide::sender), 3U) << at_sender;
    EXPECT_EQ(counter_total(values, CounterKind::sequence_error, CounterSide::receiver), 5U) << at_receiver;
  }
}

TEST(CounterTable, AnUnlistedNameIsReadByItsWordingAndNeverAlarmsWithoutCause) {
  for (const auto& [name, kind] : std::initializer_list<std::pair<const char*, CounterKind>>{
           {"tx_rdma_retx_pkts", CounterKind::retransmit},
           {"tx_rdma_retx_bytes", CounterKind::other},
           {"tx_rdma_ack_timeout", CounterKind::timeout},
           {"req_tx_retry_excd_err", CounterKind::retries_exceeded},
           {"req_rnr_retries_exceeded", CounterKind::software_error},
           {"rx_rdma_cnp_pkts", CounterKind::congestion},
           {"res_invalid_dup_rkey", CounterKind::other},
           {"ip4InOctets", CounterKind::data_bytes},
           {"active_qps", CounterKind::other}}) {
    EXPECT_EQ(driver_counter(name, DriverFamily::other)->kind, kind) << name;
  }
}

TEST(CounterChanges, APortCounterStuckAtItsMaximumIsSaturatedAndNotZero) {
  EXPECT_EQ(change_text(common_counter("link_downed"), 255, 255), "saturated");
  EXPECT_EQ(change_text(common_counter("symbol_error"), 65000, 65535), "saturated");
  EXPECT_EQ(change_text(common_counter("local_link_integrity_errors"), 15, 15), "saturated");
  EXPECT_EQ(change_text(common_counter("port_xmit_data"), UINT32_MAX, UINT32_MAX), "saturated");
  EXPECT_EQ(change_text(common_counter("symbol_error"), 255, 255), "unchanged");
  EXPECT_EQ(change_text(common_counter("symbol_error"), 250, 255), "5");
}

TEST(CounterChanges, AFallIsAWrapOnlyFromTheTopOfTheRange) {
  EXPECT_EQ(change_text(driver_counter("packet_seq_err"), UINT32_MAX - 1, 3), "5");
  EXPECT_EQ(change_text(driver_counter("packet_seq_err"), 3'000'000'000, 3), "reset");
  EXPECT_EQ(change_text(driver_counter("rcvd_seq_err", DriverFamily::rxe), UINT32_MAX - 1, 3), "reset");
  EXPECT_EQ(change_text(common_counter("symbol_error"), 65534, 0), "reset");
}

TEST(CounterChanges, ReadingsMayDifferInOrderAndContent) {
  const Counter moved = driver_counter("packet_seq_err");
  const Counter vanished = driver_counter("out_of_sequence");
  const Counter appeared = driver_counter("duplicate_request");
  const CounterSet changes = counter_changes({{vanished, 1}, {moved, 2}}, {{moved, 9}, {appeared, 1000}});
  ASSERT_EQ(changes.size(), 3U);
  EXPECT_EQ(changes[0].count, 7U);
  EXPECT_EQ(changes[1].absent, Absence::unreadable);
  EXPECT_EQ(changes[2].counter, vanished);
  EXPECT_EQ(changes[2].absent, Absence::unreadable);
}

TEST(RetryCount, CountsNoEventTwice) {
  EXPECT_EQ(retry_count(CounterSet{{driver_counter("packet_seq_err"), 4},
                                   {driver_counter("local_ack_timeout_err"), 2},
                                   {driver_counter("out_of_sequence"), 100}}),
            6U);
  EXPECT_EQ(retry_count(CounterSet{{driver_counter("rcvd_seq_err", DriverFamily::rxe), 4},
                                   {driver_counter("completer_retry_err", DriverFamily::rxe), 5},
                                   {driver_counter("ack_deferred", DriverFamily::rxe), 100}}),
            5U);
}

TEST(RetryCount, IsAbsentOnlyWhenACounterThatItNeedsIs) {
  EXPECT_EQ(retry_count(CounterSet{{driver_counter("packet_seq_err"), 0, Absence::reset}}), std::nullopt);
  EXPECT_EQ(retry_count(CounterSet{{common_counter("link_downed"), 0, Absence::saturated}}), 0U);
}

}  // namespace
}  // namespace fabric_probe
