#pragma once

#include <optional>
#include <vector>

#include "diagnosis/inquiry.hpp"
#include "diagnosis/rates/rate_table.hpp"
#include "diagnosis/rates/slow_search.hpp"

// The stages of diagnosis that compare rates.

namespace fabric_probe {

/// What the host-memory flows showed of each link.
struct LinkRates {
  RateTable table;
  std::vector<Gbps> typical;  // by link: what its like reach; 0 where none met a partner as fast
  std::optional<double> loaded_share;
};

/// `slow` at every scope, and `congested`.
LinkRates judge_link_rates(Inquiry& inquiry);

/// Links that reach full rate in some flows and fall far short in others, with several partners.
void judge_intermittence(Inquiry& inquiry, const RateTable& table, const SlowSearch& search);

/// Slow flows between links that are good with others: a bad path, or a collision. Returns the mean share of the
/// expected rate that flows between good links reached under load.
std::optional<double> judge_paths(Inquiry& inquiry, const RateTable& table, const SlowSearch& search);

/// Links that are slow only while they send and receive at once.
void judge_duplex(Inquiry& inquiry);

/// Flows that turn round inside one adapter, where a link has no partner. Returns the findings on GPU paths.
std::vector<Blame> judge_loopback(Inquiry& inquiry);

/// GPUs whose memory the adapter cannot read or write.
std::vector<Blame> find_failing_gpus(Inquiry& inquiry);

/// GPU-memory flows against like GPUs, the host-memory rate and the baseline.
std::vector<Blame> find_slow_gpus(Inquiry& inquiry, const LinkRates& links);

/// Starts a `slow` finding on one GPU, and says from its CUDA copy rates which side of the path is at fault.
Blame blame_slow_gpu(const Inquiry& inquiry, const FlowEndpoint& end, Direction direction, double deficit,
                     Severity severity);

/// Reports findings on GPU paths, each as evidence of the audit's finding where that has found its cause.
void file_gpu_blames(Inquiry& inquiry, std::vector<Blame> blames);

}  // namespace fabric_probe
