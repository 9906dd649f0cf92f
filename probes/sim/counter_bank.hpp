#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "probes/sim/fabric.hpp"
#include "record/counters.hpp"

namespace fabric_probe::sim {

/// The mlx5 counters that the model moves. Those of `counters/` come first, and those that only RoCE has last.
enum class Mlx5 {
  symbol_error,
  port_rcv_errors,
  link_downed,
  port_xmit_wait,
  port_xmit_data,
  port_rcv_data,
  port_xmit_packets,
  port_rcv_packets,
  packet_seq_err,
  out_of_sequence,
  local_ack_timeout_err,
  duplicate_request,
  req_cqe_error,
  np_ecn_marked_roce_packets,
  np_cnp_sent,
  rp_cnp_handled
};
constexpr auto spellings(Mlx5) {
  return std::array{"symbol_error",          "port_rcv_errors",
                    "link_downed",           "port_xmit_wait",
                    "port_xmit_data",        "port_rcv_data",
                    "port_xmit_packets",     "port_rcv_packets",
                    "packet_seq_err",        "out_of_sequence",
                    "local_ack_timeout_err", "duplicate_request",
                    "req_cqe_error",         "np_ecn_marked_roce_packets",
                    "np_cnp_sent",           "rp_cnp_handled"};
}

/// One port's raw counters, with their real widths.
class CounterBank {
 public:
  using Values = std::array<std::uint64_t, spellings(Mlx5{}).size()>;

  /// Starts with what earlier jobs left.
  CounterBank(const Fabric& fabric, PortId id);

  void add(Mlx5 counter, std::uint64_t count);
  /// Counts the flaps, and makes the reset, that are due by this time since the first flow.
  void advance_to(Seconds time);

  const Values& values() const { return values_; }
  CounterSet read_all() const;
  CounterSet changes_since(const Values& before) const;

 private:
  CounterValue reading(std::size_t index, const Values& values) const;

  const Port* port_;
  std::span<const Counter> counters_;
  Values values_{};
  Seconds advanced_to_{-1};
};

/// `link_downed` as the previous run saw it.
std::uint64_t link_downs_at_earlier_run(const Fabric& fabric, PortId id);

}  // namespace fabric_probe::sim
