#pragma once

#include "diagnosis/inquiry.hpp"

// The stages of diagnosis that read what happened to flows, other than their rates.

namespace fabric_probe {

/// `node-lost`, `memlock` and `qp-exhausted`: what kept a node from being tested.
void judge_resources(Inquiry& inquiry);

/// `lossy`.
void judge_loss(Inquiry& inquiry);

/// `corrupt-data`.
void judge_corruption(Inquiry& inquiry);

/// The ladder: `pkey-mismatch`, `gid-mismatch`, `miscabled`, `unreachable` and `mtu-mismatch`.
void judge_reachability(Inquiry& inquiry);

/// `mtu-mismatch` of a port set to a smaller MTU than its rail: it works, but makes every partner use small packets.
void judge_configured_mtus(Inquiry& inquiry);

/// `high-latency`.
void judge_latency(Inquiry& inquiry);

}  // namespace fabric_probe
