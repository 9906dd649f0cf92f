#include "record/counter_table.hpp"

#include <algorithm>
#include <initializer_list>
#include <span>

#include "support/text.hpp"

namespace fabric_probe {
namespace {
namespace counter_table {

using enum CounterKind;
using enum CounterSide;

struct Row {
  std::string_view name;
  CounterSide side;
  CounterKind kind;
  int bits = 64;
};

// The InfiniBand PortCounters attribute, which the RDMA core shows alike for every driver. A port's own errors move
// whichever end of a flow it is, since acknowledgements cross the cable too.
constexpr auto port_rows = std::to_array<Row>({
    {"symbol_error", either, physical_error, 16},
    {"port_rcv_errors", either, physical_error, 16},
    {"local_link_integrity_errors", either, physical_error, 4},
    {"port_rcv_remote_physical_errors", receiver, discard, 16},  // damaged on an earlier cable, not on this one
    {"excessive_buffer_overrun_errors", receiver, discard, 4},
    {"port_xmit_discards", sender, discard, 16},
    {"link_error_recovery", either, link_recovery, 8},
    {"link_downed", either, link_down, 8},
    {"port_xmit_wait", sender, congestion, 32},
    {"port_xmit_constraint_errors", sender, other, 8},
    {"port_rcv_constraint_errors", receiver, other, 8},
    {"port_rcv_switch_relay_errors", receiver, other, 16},
    {"VL15_dropped", receiver, other, 16},
    {"port_xmit_data", sender, data_words},
    {"port_rcv_data", receiver, data_words},
    {"port_xmit_packets", sender, packets},
    {"port_rcv_packets", receiver, packets},
});

constexpr auto mlx5_rows = std::to_array<Row>({
    {"packet_seq_err", sender, sequence_error, 32},
    {"out_of_sequence", receiver, sequence_error, 32},
    {"local_ack_timeout_err", sender, timeout, 32},
    {"roce_adp_retrans", sender, timeout, 32},  // the adaptive timer, which fires before the ACK timer would
    {"roce_adp_retrans_to", sender, other, 32},
    {"implied_nak_seq_err", sender, retransmit, 32},  // a lost read response: says nothing of the way out
    {"req_transport_retries_exceeded", sender, retries_exceeded, 32},
    {"duplicate_request", receiver, duplicate, 32},
    {"rnr_nak_retry_err", sender, software_error, 32},
    {"out_of_buffer", receiver, software_error, 32},
    {"req_cqe_error", sender, software_error, 32},
    {"resp_cqe_error", receiver, software_error, 32},
    {"req_cqe_flush_error", sender, other, 32},  // every QP that is torn down with work posted moves these
    {"resp_cqe_flush_error", receiver, other, 32},
    {"roce_slow_restart", sender, other, 32},  // also follows an idle spell
    {"roce_slow_restart_cnps", sender, other, 32},
    {"roce_slow_restart_trans", sender, other, 32},
    {"np_ecn_marked_roce_packets", receiver, congestion},
    {"np_cnp_sent", receiver, congestion},
    {"rp_cnp_handled", sender, congestion},
    {"rp_cnp_ignored", sender, congestion},
    {"rx_icrc_encapsulated", either, physical_error},
});

constexpr auto rxe_rows = std::to_array<Row>({
    {"rcvd_seq_err", sender, sequence_error},
    {"out_of_seq_request", receiver, sequence_error},
    {"completer_retry_err", sender, retransmit},
    {"retry_exceeded_err", sender, retries_exceeded},
    {"duplicate_request", receiver, duplicate},
    {"rcvd_rnr_err", sender, software_error},
    {"send_rnr_err", receiver, software_error},
    {"retry_rnr_exceeded_err", sender, software_error},
    {"send_err", either, discard},
    {"link_downed", either, link_down},
    {"ack_deferred", sender, other},
    {"sent_pkts", sender, packets},
    {"rcvd_pkts", receiver, packets},
});

constexpr auto bnxt_re_rows = std::to_array<Row>({
    {"seq_err_naks_rcvd", sender, sequence_error},
    {"oos_drop_count", receiver, sequence_error},
    {"to_retransmits", sender, timeout},
    {"max_retry_exceeded", sender, retries_exceeded},
    {"dup_req", receiver, duplicate},
    {"rnr_naks_rcvd", sender, software_error},
    {"rx_roce_discards", receiver, discard},
    {"tx_bytes", sender, data_bytes},
    {"rx_bytes", receiver, data_bytes},
    {"tx_pkts", sender, packets},
    {"rx_pkts", receiver, packets},
});

constexpr auto irdma_rows = std::to_array<Row>({
    {"RetransSegs", sender, retransmit},
    {"tcpRetransSegs", sender, retransmit},
    {"cnpSent", receiver, congestion},
    {"RxECNMrkd", receiver, congestion},
    {"cnpHandled", sender, congestion},
    {"cnpIgnored", sender, congestion},
});

constexpr auto efa_rows = std::to_array<Row>({
    {"retrans_pkts", sender, retransmit},
    {"retrans_bytes", sender, other},
    {"retrans_timeout_events", sender, timeout},
    {"unresponsive_remote_events", sender, retries_exceeded},
    {"impaired_remote_conn_events", sender, other},
    {"rx_drops", receiver, discard},
    {"tx_bytes", sender, data_bytes},
    {"rx_bytes", receiver, data_bytes},
    {"tx_pkts", sender, packets},
    {"rx_pkts", receiver, packets},
});

// The firmware supplies these names, misspelling included.
constexpr auto ionic_rows = std::to_array<Row>({
    {"req_rx_pkt_seq_err", sender, sequence_error},
    {"resp_rx_outouf_seq", receiver, sequence_error},
    {"resp_tx_pkt_seq_err", receiver, other},  // the NAKs that answer those same gaps
    {"tx_rdma_ack_timeout", sender, timeout},
    {"tx_rdma_retx_pkts", sender, retransmit},
    {"req_rx_impl_nak_seq_err", sender, other},  // a lost read response, whose resend is counted above
    {"req_tx_retry_excd_err", sender, retries_exceeded},
    {"resp_rx_dup_request", receiver, duplicate},
    {"req_rx_dup_response", sender, duplicate},
    {"resp_rx_outof_buf", receiver, software_error},
    {"rx_rdma_mtu_discard_pkts", receiver, discard},
    {"rx_rdma_ecn_pkts", receiver, congestion},
    {"tx_rdma_cnp_pkts", receiver, congestion},
    {"rx_rdma_cnp_pkts", sender, congestion},
    {"tx_rdma_ucast_bytes", sender, data_bytes},
    {"rx_rdma_ucast_bytes", receiver, data_bytes},
    {"tx_rdma_ucast_pkts", sender, packets},
    {"rx_rdma_ucast_pkts", receiver, packets},
});

std::span<const Row> rows_of(DriverFamily family, CounterGroup group) {
  if (group == CounterGroup::port) {
    return port_rows;
  }
  switch (family) {
    case DriverFamily::mlx5:
      return mlx5_rows;
    case DriverFamily::rxe:
      return rxe_rows;
    case DriverFamily::bnxt_re:
      return bnxt_re_rows;
    case DriverFamily::irdma:
      return irdma_rows;
    case DriverFamily::efa:
      return efa_rows;
    case DriverFamily::ionic:
      return ionic_rows;
    case DriverFamily::other:
      break;
  }
  return {};
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

CounterSide traffic_side(std::string_view name) {
  if (mentions(name, {"tx", "xmit", "sent", "outoctets", "outpkts"})) {
    return sender;
  }
  return mentions(name, {"rx", "rcv", "recv", "inoctets", "inpkts"}) ? receiver : either;
}

/// The first wording that fits wins, so the harmless meanings of "retry" and "error" come before the alarming ones.
Row by_wording(std::string_view name) {
  const bool is_volume = mentions(name, {"bytes", "octets"});
  const bool is_resend = mentions(name, {"retry", "retries", "retrans", "retx"});
  if (mentions(name, {"rnr", "out_of_buffer"})) {
    return {name, either, software_error};
  }
  if (mentions(name, {"cqe", "invalid", "cast", "mcpkts", "mcoctets"}) || (is_resend && is_volume)) {
    return {name, either, other};
  }
  if (is_resend && mentions(name, {"exceed", "excd"})) {
    return {name, sender, retries_exceeded};
  }
  if (mentions(name, {"out_of_seq", "outof_seq", "outofseq", "oos_"})) {
    return {name, mentions(name, {"req_rx"}) ? sender : receiver, sequence_error};
  }
  if (mentions(name, {"seq_err", "seq_nak"})) {
    return {name, mentions(name, {"resp_"}) ? receiver : sender, sequence_error};
  }
  if (mentions(name, {"dup_", "duplicate"})) {
    return {name, receiver, duplicate};
  }
  if (mentions(name, {"ack_timeout"}) || (is_resend && mentions(name, {"timeout"}))) {
    return {name, sender, timeout};
  }
  if (is_resend) {
    return {name, sender, retransmit};
  }
  if (mentions(name, {"cnp", "ecn", "pause"})) {
    return {name, either, congestion};
  }
  if (mentions(name, {"crc", "symbol_err"})) {
    return {name, either, physical_error};
  }
  if (mentions(name, {"link_down"})) {
    return {name, either, link_down};
  }
  if (mentions(name, {"discard", "drop"})) {
    return {name, traffic_side(name), discard};
  }
  if (is_volume || mentions(name, {"pkts", "packets"})) {
    return {name, traffic_side(name), is_volume ? data_bytes : packets};
  }
  return {name, either, other};
}

}  // namespace counter_table
}  // namespace

CounterInfo describe_counter(DriverFamily family, CounterGroup group, std::string_view name) {
  const auto rows = counter_table::rows_of(family, group);
  const auto listed = std::ranges::find(rows, name, &counter_table::Row::name);
  const std::string lower_name = to_lower(name);
  const counter_table::Row row = listed != rows.end() ? *listed : counter_table::by_wording(lower_name);
  return {family, group, std::string(name), row.side, row.kind, row.bits, group == CounterGroup::port};
}

}  // namespace fabric_probe
