#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/pci.hpp"
#include "record/result.hpp"
#include "record/settings.hpp"
#include "record/units.hpp"

namespace fabric_probe {

struct BaselineGpu {
  PciAddress pci;
  std::string model;
  std::optional<Gbps> tx;
  std::optional<Gbps> rx;
};

/// A port that was up in an approved run. Its identity is the GUID; names and places may change.
struct BaselineLink {
  std::uint64_t guid = 0;
  std::string host;
  std::string device;
  int port = 1;
  std::optional<PciAddress> pci;
  std::string model;
  std::string firmware;
  std::string driver_version;
  std::string kernel;
  std::optional<Gbps> rate;
  std::optional<Gbps> tx;
  std::optional<Gbps> rx;
  std::optional<Micros> latency_p50;
  std::vector<BaselineGpu> gpus;
  std::optional<Gbps> leaf_uplinks;  // what its leaf's uplinks carried together
};

/// Runs that a person approved as known-good. Nothing else ever changes it.
struct Baseline {
  Source source = Source::measured;
  UtcTime approved;
  int runs = 0;
  ProbeSettings settings;
  std::vector<BaselineLink> links;
  std::optional<double> loaded_share;  // RunResult::loaded_share of those runs
};

}  // namespace fabric_probe
