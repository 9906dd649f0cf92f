#include "diagnosis/rates/yardsticks.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "record/ceiling.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

std::optional<Gbps> ceiling_of(const RunRecord& record, LinkIndex link) {
  return host_ceiling(record.node_of(link), record.port_of(link));
}

std::vector<LikeLinks> sort_into_likes(const Inquiry& inquiry) {
  std::map<std::tuple<std::string_view, LinkLayer, std::optional<Gbps>, std::optional<Gbps>>, LikeLinks> likes;
  for (const LinkIndex link : inquiry.probed) {
    const PortInventory& port = inquiry.record.port_of(link);
    if (!inquiry.explained[link]) {
      likes[{port.model, port.link_layer, wire_ceiling(port), ceiling_of(inquiry.record, link)}].links.push_back(link);
    }
  }
  std::vector<LikeLinks> sorted;
  sorted.reserve(likes.size());
  for (auto& [key, like] : likes) {
    sorted.push_back(std::move(like));
  }
  return sorted;
}

std::optional<Gbps> approved_rate(const Inquiry& inquiry, LinkIndex link, FlowRole role) {
  const BaselineLink* own = inquiry.baseline != nullptr ? inquiry.expectations[link].own : nullptr;
  return own == nullptr ? std::nullopt : role == FlowRole::sender ? own->tx : own->rx;
}

std::optional<Gbps> typical_approved_rate(const Inquiry& inquiry, const LikeLinks& like) {
  std::vector<double> rates;
  for (const LinkIndex link : like.links) {
    for (const FlowRole role : both_roles) {
      if (const auto rate = approved_rate(inquiry, link, role)) {
        rates.push_back(rate->value);
      }
    }
  }
  if (!rates.empty()) {
    return Gbps{typical_of_the_good(std::move(rates), inquiry.limits.slow_share)};
  }
  return inquiry.baseline != nullptr ? inquiry.expectations[like.links.front()].model_throughput : std::nullopt;
}

/// Small messages, a shallow queue or a brief flow cannot fill a link, and that is no fault of the link.
bool settings_can_fill_a_link(const ProbeSettings& settings) {
  return settings.message_bytes.value_or(UINT32_MAX) >= 65536 &&
         settings.queue_depth.value_or(64) * settings.queue_pairs >= 16 && settings.flow_duration >= Seconds{0.02};
}

bool trained_low(const Inquiry& inquiry, LinkIndex link) {
  return std::ranges::any_of(inquiry.blames, [&](const Blame& blame) {
    return blame.finding.code == FindingCode::low_rate && blame.finding.severity != Severity::note &&
           std::ranges::count(blame.affected, link) > 0;
  });
}

std::optional<Yardstick> strictest_yardstick(const Inquiry& inquiry, const LikeLinks& like,
                                             std::optional<Gbps> approved) {
  const LinkIndex link = like.links.front();
  const PortInventory& port = inquiry.record.port_of(link);
  const Thresholds& limits = inquiry.limits;
  std::vector<Yardstick> yardsticks;
  if (const auto ceiling = ceiling_of(inquiry.record, link);
      ceiling && settings_can_fill_a_link(inquiry.record.header.settings)) {
    const double share = inquiry.record.node_of(link).virtual_machine ? limits.vm_ceiling_share : limits.ceiling_share;
    yardsticks.push_back(
        {*ceiling, 1 - share,
         ceiling == wire_ceiling(port) ? "the port's payload ceiling" : "the ceiling of its PCIe path"});
  }
  if (!trained_low(inquiry, link)) {
    if (approved) {
      yardsticks.push_back({*approved, limits.slow_share, "the baseline"});
    }
    if (limits.expected_rate) {
      // Users give the line rate as often as a measured one, and no healthy link carries payload at its line rate.
      const auto wire = wire_ceiling(port);
      const double payload_share = wire && *limits.expected_rate > *wire ? *wire / *port.rate : 1;
      yardsticks.push_back({*limits.expected_rate, 1 - payload_share * (1 - 2 * limits.slow_share), "--expect-gbps"});
    }
  }
  if (yardsticks.empty()) {
    return std::nullopt;
  }
  return std::ranges::max(yardsticks, {},
                          [](const Yardstick& yardstick) { return yardstick.rate * (1 - yardstick.least_deficit); });
}

/// What the best leaf reaches, where all its links stand clear of `typical`: most links are then behind slow leaves.
Gbps raised_to_best_leaf(const RateTable& table, Gbps typical,
                         const std::map<std::uint32_t, std::vector<double>>& rates_by_leaf, double confirm_sigmas) {
  constexpr std::size_t least_sides = 6;
  const Gbps clear = typical * (1 / (1 - std::min(0.5, std::max(table.tolerance, confirm_sigmas * table.noise))));
  for (const auto& [leaf, rates] : rates_by_leaf) {
    if (rates.size() >= least_sides && std::ranges::min(rates) > clear.value) {
      typical = std::max(typical, Gbps{median(rates)});
    }
  }
  return typical;
}

}  // namespace

std::vector<LikeLinks> set_expected_rates(const Inquiry& inquiry, RateTable& table) {
  std::vector<LikeLinks> likes = sort_into_likes(inquiry);
  for (const LikeLinks& like : likes) {
    for (const LinkIndex link : like.links) {
      table.expected[side_of(link, FlowRole::sender)] = table.expected[side_of(link, FlowRole::receiver)] =
          ceiling_of(inquiry.record, link).value_or(Gbps{1});
    }
  }
  std::vector<Gbps> expected = table.expected;
  for (LikeLinks& like : likes) {
    const auto approved = typical_approved_rate(inquiry, like);
    like.yardstick = strictest_yardstick(inquiry, like, approved);
    std::vector<std::pair<Side, double>> allowances;
    std::vector<double> rates;
    std::map<std::uint32_t, std::vector<double>> rates_by_leaf;
    for (const LinkIndex link : like.links) {
      for (const FlowRole role : both_roles) {
        const Side side = side_of(link, role);
        // A link that was approved as slower than its like is held to its own figure, unless that was only noise.
        const double own = approved ? approved_rate(inquiry, link, role).value_or(*approved) / *approved : 1;
        allowances.emplace_back(side, own > 0 && 1 - own > std::max(table.tolerance / 2, 3 * table.noise) ? own : 1);
        const auto level = table.level(side, [&](const Observation& seen) {
          return !seen.alone && table.is_as_fast(seen.partner_of(side), side);
        });
        if (level && level->rate.value > 0) {
          rates.push_back(level->rate.value / allowances.back().second);
          if (const auto leaf = inquiry.layout.leaf[link]) {
            rates_by_leaf[*leaf].push_back(rates.back());
          }
        }
      }
    }
    if (rates.empty()) {
      continue;
    }
    const Gbps usual{typical_of_the_good(std::move(rates), std::max(table.tolerance * 0.8, 2.5 * table.noise))};
    like.typical = raised_to_best_leaf(table, usual, rates_by_leaf, inquiry.limits.confirm_sigmas);
    for (const auto& [side, allowance] : allowances) {
      expected[side] = *like.typical * allowance;
    }
  }
  table.expected = std::move(expected);
  return likes;
}

}  // namespace fabric_probe
