#pragma once

#include <optional>

#include "diagnosis/symptoms/symptoms.hpp"

// Rates from outside this run, which catch a fault that hits every link alike.

namespace fabric_probe {

struct Yardstick {
  RateReference reference;
  double least_shortfall = 0;  // that is a finding

  Gbps pass_mark() const { return reference.rate * (1 - least_shortfall); }
};

/// The baseline's figure for this very link or GPU.
std::optional<Gbps> approved_rate(const Inquiry& inquiry, EndIndex end, FlowRole role);
/// The baseline's figure for these peers.
std::optional<Gbps> typical_approved_rate(const Inquiry& inquiry, std::span<const EndIndex> peers);

/// The most that a healthy link can carry in these flows.
std::optional<Gbps> link_ceiling(const Inquiry& inquiry, LinkIndex link, RateFlows flows);
/// Whether it takes GPU memory to reach `rate` on this link, which these flows do not have.
bool is_beyond_reach(const Inquiry& inquiry, LinkIndex link, RateFlows flows, Gbps rate);

/// The strictest that applies to these peer links: their ceiling, the baseline or --expect-gbps.
std::optional<Yardstick> link_yardstick(const Inquiry& inquiry, std::span<const EndIndex> links, RateFlows flows);
/// The same for peer GPUs: the baseline, or what `their_links` reach from host memory.
std::optional<Yardstick> gpu_yardstick(const Inquiry& inquiry, std::span<const EndIndex> gpus,
                                       const Rates::Peers& their_links);

}  // namespace fabric_probe
