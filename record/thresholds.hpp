#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/units.hpp"

namespace fabric_probe {

/// The rate that the adapters of one model should have.
struct ModelRate {
  std::string model;
  Gbps rate;
};

/// What counts as bad. docs/diagnosis.md gives the reason for each default.
struct Thresholds {
  double slow_share = 0.03;
  double gpu_slow_share = 0.03;
  double path_slow_share = 0.10;
  double vm_path_slow_share = 0.20;
  double confirm_sigmas = 6;
  double ceiling_share = 0.85;
  double vm_ceiling_share = 0.50;
  double gpu_to_host_share = 0.80;
  double loss_per_packet = 1e-6;
  double loss_events = 6;
  double latency_ratio = 2;
  double latency_excess_us = 1.5;
  double congestion_growth_share = 0.15;
  double incast_share = 0.7;
  double busy_share = 0.01;
  double pcie_correctable_errors = 9;
  double nccl_silence_s = 120;
  double lane_power_gap_db = 2;
  double lane_ber_ratio = 10;
  double effective_ber = 1e-12;
  double symbol_ber = 1e-14;
  double decay_share = 0.02;
  double retries_per_s = 1;
  double drain_share = 0.25;

  std::optional<Gbps> expected_rate;                // --expect-gbps
  std::optional<int> expected_ports;                // active rail ports on each node
  std::optional<double> expected_oversubscription;  // what a leaf's host ports can carry, over what its uplinks can
  std::vector<ModelRate> expected_model_rates;      // --expect-gbps MODEL=N, which beats the rate for all

  std::optional<Gbps> expected_rate_of(std::string_view model) const {
    for (const ModelRate& expected : expected_model_rates) {
      if (expected.model == model) {
        return expected.rate;
      }
    }
    return expected_rate;
  }
};

/// A key of the config file's [thresholds] section and of the stored form.
struct ThresholdKey {
  std::string_view name;
  double Thresholds::* member;
  double lowest;
  double highest;
  std::string_view meaning;
};

inline constexpr auto threshold_keys = std::to_array<ThresholdKey>({
    {"slow-share", &Thresholds::slow_share, 0.001, 0.99, "shortfall at which a link is slow"},
    {"gpu-slow-share", &Thresholds::gpu_slow_share, 0.001, 0.99, "shortfall at which a GPU path is slow"},
    {"path-slow-share", &Thresholds::path_slow_share, 0.001, 0.99, "shortfall at which a pair of good links is slow"},
    {"vm-path-slow-share", &Thresholds::vm_path_slow_share, 0.001, 0.99, "the same between virtual machines"},
    {"confirm-sigmas", &Thresholds::confirm_sigmas, 1, 100, "standard errors that a confirmed shortfall stands out by"},
    {"ceiling-share", &Thresholds::ceiling_share, 0, 1, "share of the ceiling that typical links must reach"},
    {"vm-ceiling-share", &Thresholds::vm_ceiling_share, 0, 1, "the same on virtual machines"},
    {"gpu-to-host-share", &Thresholds::gpu_to_host_share, 0, 1, "share of the host rate that a near GPU must reach"},
    {"loss-per-packet", &Thresholds::loss_per_packet, 1e-15, 1, "errors per packet at which a link is lossy"},
    {"loss-events", &Thresholds::loss_events, 2, 1e6, "errors needed to confirm loss"},
    {"latency-ratio", &Thresholds::latency_ratio, 1, 1000, "multiple of the peers' latency that is high"},
    {"latency-excess-us", &Thresholds::latency_excess_us, 0, 1e6, "least excess over the peers' latency that is high"},
    {"congestion-growth-share", &Thresholds::congestion_growth_share, 0, 1,
     "drop of the rate under load, from the baseline's, at which congestion is suspect"},
    {"incast-share", &Thresholds::incast_share, 0, 1, "share of one sender's rate that an incast must add up to"},
    {"busy-share", &Thresholds::busy_share, 0, 1, "share of its rate in use at which a port is left alone"},
    {"pcie-correctable-errors", &Thresholds::pcie_correctable_errors, 1, 1e9,
     "corrected PCIe errors in a minute that are suspect"},
    {"nccl-silence-s", &Thresholds::nccl_silence_s, 0, 1e6, "silence on a dead path at which NCCL's time-out is long"},
    {"lane-power-gap-db", &Thresholds::lane_power_gap_db, 0, 40, "how far below the best lane a dim lane receives"},
    {"lane-ber-ratio", &Thresholds::lane_ber_ratio, 1, 1e9, "multiple of the next lane's raw errors that stands out"},
    {"effective-ber", &Thresholds::effective_ber, 1e-30, 1, "bit error rate after FEC that is marginal"},
    {"symbol-ber", &Thresholds::symbol_ber, 1e-30, 1, "bit error rate after link-level resends that is marginal"},
    {"decay-share", &Thresholds::decay_share, 0.001, 0.99, "loss of rate over a link's history that is a trend"},
    {"retries-per-s", &Thresholds::retries_per_s, 0, 1e9, "retries a second under real jobs that are reported"},
    {"drain-share", &Thresholds::drain_share, 0, 1, "share of the nodes at which drain and cordon commands stop"},
});

}  // namespace fabric_probe
