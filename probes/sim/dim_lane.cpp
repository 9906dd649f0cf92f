#include "probes/sim/dim_lane.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "record/physical.hpp"

namespace fabric_probe::sim {
namespace {

constexpr int optical_lanes = 4;
constexpr int dim_lane_index = 2;
constexpr double codeword_bits = 5440;
constexpr double correctable_symbols = 15;  // of RS(544,514)

/// A round model of a receiver: each dB lost costs a decade and a half, until it is all noise.
double raw_ber_after(double loss_db) {
  return std::min(1e-9 * std::pow(10, 1.5 * loss_db), 8e-3);
}

/// The share of codewords that FEC cannot repair.
double uncorrectable_share(double loss_db) {
  const double mean_errors = codeword_bits * raw_ber_after(loss_db) / optical_lanes;
  double chance = std::exp(-mean_errors);
  double beyond_repair = 0;
  for (int errors = 1; errors < 100; ++errors) {
    chance *= mean_errors / errors;
    beyond_repair += errors > correctable_symbols ? chance : 0;
  }
  return beyond_repair;
}

}  // namespace

void impair_by_dim_lane(Port& port, LinkLayer link_layer) {
  if (port.dim_lane_db == 0) {
    return;
  }
  const double damaged = uncorrectable_share(port.dim_lane_db);
  if (link_layer == LinkLayer::infiniband) {
    port.rx.share = std::min(port.rx.share, 1 - damaged);
  } else {
    port.rx.loss = std::max(port.rx.loss, 1 - std::pow(1 - damaged, 8 * mtu_bytes / codeword_bits));
    port.counts_damage = true;
  }
}

std::shared_ptr<const PhysicalReading> read_dim_lane(const Fabric& fabric, PortId id, Seconds now,
                                                     Seconds since_first_flow) {
  const Port& port = fabric.port(id);
  if ((port.dim_lane_db == 0 && port.down) || !fabric.scenario().root) {
    return nullptr;
  }
  const Seconds since_clear = port.dim_since ? since_first_flow - *port.dim_since : std::chrono::hours(1) + now;
  const double bits = 8 * bytes_in(port.rate, since_clear);
  const auto whole = [](double count) { return static_cast<std::uint64_t>(count); };
  ModuleReading module{.form = "OSFP",
                       .kind = CableKind::optical,
                       .vendor = "SIMULATED",
                       .part = "DR4",
                       .serial = fmt::format("SIM{:07}", id),
                       .temperature_c = 55,
                       .tx_mw = std::vector(optical_lanes, to_milliwatts(2)),
                       .rx_limits = {.low_alarm = to_milliwatts(-9), .high_alarm = to_milliwatts(6)}};
  const double codewords = bits / codeword_bits;
  const std::uint64_t damaged = whole(codewords * uncorrectable_share(port.dim_lane_db));
  BitErrors errors{.since_clear = since_clear, .effective_errors = damaged};
  for (int lane = 0; lane < optical_lanes; ++lane) {
    const double loss_db = lane == dim_lane_index ? port.dim_lane_db : 0;
    module.rx_mw.push_back(to_milliwatts(1 - loss_db));
    errors.raw_errors_by_lane.push_back(whole(raw_ber_after(loss_db) * bits / optical_lanes));
  }
  if (fabric.scenario().link_layer == LinkLayer::infiniband) {
    errors.symbol_errors = 0;
    errors.plr = {.received_codes = whole(codewords), .received_code_errors = damaged, .sent_codes = whole(codewords)};
  }
  return std::make_shared<const PhysicalReading>(
      PhysicalReading{.taken = UtcTime(std::chrono::round<UtcTime::duration>(now)),
                      .link_up = !port.down,
                      .link_rate = port.rate,
                      .link_lanes = optical_lanes,
                      .module = std::move(module),
                      .errors = std::move(errors)});
}

}  // namespace fabric_probe::sim
