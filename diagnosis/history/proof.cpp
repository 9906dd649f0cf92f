#include "diagnosis/history/proof.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

// Half of what makes a link slow: a rate that moved by less has not moved.
const double least_rate_change = Thresholds{}.slow_share / 2;
// Twice the errors that confirm loss.
const double plain_loss_events = 2 * Thresholds{}.loss_events;

constexpr auto reading_names = std::to_array<std::pair<Readings, std::string_view>>({
    {reading::retries, "retry counters"},
    {reading::latency, "latency"},
    {reading::port_counters, "port counters"},
    {reading::light, "light levels, which need root"},
    {reading::error_rates, "bit error rates, which need root"},
    {reading::pcie_link, "PCIe link state"},
    {reading::pcie_errors, "PCIe error counts"},
    {reading::acs, "ACS settings, which need root"},
    {reading::another_leaf, "flows to another leaf"},
});

Readings readings_that_showed(const LinkSummary& link, const Finding& finding) {
  constexpr Readings optics = reading::light | reading::error_rates;
  Readings wanted = link.bad_signal && finding.scope != Scope::gpu_path ? optics : 0;
  wanted |= finding.code == FindingCode::acs_redirect ? reading::acs : 0;
  wanted |= finding.hosts.empty() ? reading::another_leaf : 0;
  wanted |= info_of(finding.code).sign == FaultSign::optics ? optics : 0;
  return wanted & link.readings;
}

Readings missing_readings(const LinkSummary& link, const EarlierFault& fault) {
  const auto lacks = [&](Readings wanted) { return (wanted | fault.readings) & ~link.readings; };
  switch (info_of(fault.code).sign) {
    case FaultSign::retries:
      return lacks(reading::retries);
    case FaultSign::latency:
      return lacks(reading::latency);
    case FaultSign::port_counters:
      return lacks(reading::port_counters);
    case FaultSign::optics:
      return lacks(fault.readings != 0 || (link.readings & reading::error_rates) != 0 ? 0 : reading::light);
    case FaultSign::pcie_errors:
      return lacks(reading::pcie_errors);
    case FaultSign::pcie_link:
      return lacks(reading::pcie_link);
    default:
      return lacks(0);
  }
}

/// The threshold that this kind of fault fails, where a higher one is laxer. A rate is held against its own past.
const ThresholdKey* threshold_for(FindingCode code) {
  const FaultSign sign = info_of(code).sign;
  const auto member = sign == FaultSign::retries       ? &Thresholds::loss_per_packet
                      : sign == FaultSign::latency     ? &Thresholds::latency_ratio
                      : sign == FaultSign::optics      ? &Thresholds::lane_power_gap_db
                      : sign == FaultSign::pcie_errors ? &Thresholds::pcie_correctable_errors
                                                       : nullptr;
  const auto* const key = std::ranges::find(threshold_keys, member, &ThresholdKey::member);
  return key == threshold_keys.end() ? nullptr : key;
}

std::optional<Gbps> lowest_rate(const LinkSummary& link, bool in_gpu_memory, std::optional<Direction> way) {
  const auto tx = way == Direction::rx ? std::nullopt : (in_gpu_memory ? link.gpu_tx : link.tx);
  const auto rx = way == Direction::tx ? std::nullopt : (in_gpu_memory ? link.gpu_rx : link.rx);
  return tx && rx ? std::min(tx, rx) : (tx ? tx : rx);
}

bool rate_must_rise(const EarlierFault& fault) {
  return info_of(fault.code).sign == FaultSign::rate && fault.severity == Severity::fault && fault.rate &&
         !fault.rate_was_normal && (fault.scope != Scope::path || fault.shortfall_share);
}

}  // namespace

std::optional<Gbps> rate_under_repair(const LinkSummary& link, const EarlierFault& fault) {
  return lowest_rate(link, fault.in_gpu_memory || fault.scope == Scope::gpu_path, fault.direction);
}

bool shows_in_any_test(const EarlierFault& fault) {
  if (fault.severity != Severity::fault) {
    return false;
  }
  switch (info_of(fault.code).sign) {
    case FaultSign::rate:
      return rate_must_rise(fault) || fault.code == FindingCode::low_rate;
    case FaultSign::retries:
      return fault.retries_per_s.value_or(0) * ProbeSettings{}.flow_duration.count() >= plain_loss_events;
    case FaultSign::latency:
    case FaultSign::pcie_link:
      return true;
    case FaultSign::optics:
      return fault.profile != Profile::soak;  // a soak may have needed its minutes to count the errors
    case FaultSign::other:
      return fault.code != FindingCode::corrupt_data && fault.code != FindingCode::congested;
    default:
      return false;
  }
}

SummaryView::SummaryView(const RunSummary& summary) : run(summary), links_by_node_(summary.nodes.size() + 1) {
  links_.reserve(run.links.size());
  for (const LinkSummary& link : run.links) {
    links_.emplace(link.id, &link);
    links_by_node_[link.node].push_back(&link);
  }
  for (NodeIndex node = 0; node < run.nodes.size(); ++node) {
    nodes_.emplace(run.nodes[node].host, node);
  }
}

const LinkSummary* SummaryView::link(std::string_view id) const {
  const auto found = links_.find(id);
  return found == links_.end() ? nullptr : found->second;
}

const NodeSummary* SummaryView::node(std::string_view host) const {
  const auto found = nodes_.find(host);
  return found == nodes_.end() ? nullptr : &run.nodes[found->second];
}

const std::vector<const LinkSummary*>& SummaryView::links_of(std::string_view host) const {
  const auto found = nodes_.find(host);
  return found == nodes_.end() ? links_by_node_.back() : links_by_node_[found->second];
}

/// From the median of the healthy links with its port rate. Absent where there is none, as under a uniform fault.
std::optional<double> SummaryView::shortfall_of(const LinkSummary& link, bool in_gpu_memory,
                                                std::optional<Direction> way) const {
  const auto [healthy, is_new] = healthy_rates_.try_emplace({in_gpu_memory, link.port_rate});
  if (is_new) {
    std::vector<double> rates;
    for (const LinkSummary& peer : run.links) {
      const auto rate = lowest_rate(peer, in_gpu_memory, Direction::both);
      if (rate && rate->value > 0 && peer.status == LinkStatus::ok && peer.port_rate == link.port_rate) {
        rates.push_back(rate->value);
      }
    }
    healthy->second = rates.empty() ? std::nullopt : std::optional(Gbps{median(std::move(rates))});
  }
  const auto rate = lowest_rate(link, in_gpu_memory, way);
  return rate && healthy->second ? std::optional(1 - *rate / *healthy->second) : std::nullopt;
}

EarlierFault SummaryView::fault_on(const LinkSummary& link, const Finding& finding) const {
  const CodeInfo& code = info_of(finding.code);
  EarlierFault fault{.link = link.id,
                     .seen = run.heading.started,
                     .code = finding.code,
                     .scope = finding.scope,
                     .severity = finding.severity,
                     .direction = finding.direction,
                     .profile = run.heading.settings.profile,
                     .cable_serial = link.cable_serial,
                     .flow_duration = run.heading.settings.flow_duration,
                     .readings = readings_that_showed(link, finding),
                     .port_rate = link.port_rate,
                     .retries_per_s = link.retries_per_s};
  if (finding.scope == Scope::path && finding.links.size() == 2) {
    fault.other_end = finding.links[finding.links[0] == link.id ? 1 : 0];
  }
  for (std::size_t at = 0; finding.scope == Scope::path && fault.other_end.empty() && at < finding.links.size(); ++at) {
    // Between two nodes, a link's path leads to the other node's link on its rail.
    const LinkSummary* const other = this->link(finding.links[at]);
    fault.other_end = other != nullptr && other->rail == link.rail && other->node != link.node ? other->id : "";
  }
  if (const ThresholdKey* key = threshold_for(finding.code)) {
    fault.threshold = run.thresholds.*key->member;
  }
  auto shortfall = shortfall_of(link, false, finding.direction);
  const auto gpu_shortfall = shortfall_of(link, true, finding.direction);
  const bool is_of_rate = code.sign == FaultSign::rate;
  const bool host_rate_was_low = shortfall >= least_rate_change || finding.code == FindingCode::low_rate;
  fault.in_gpu_memory = finding.scope == Scope::gpu_path || code.site == FaultSite::gpu ||
                        (is_of_rate && !host_rate_was_low && gpu_shortfall >= least_rate_change) ||
                        // With no healthy peer, its own host memory is the reference.
                        (is_of_rate && !shortfall && link.gpu_tx && link.tx &&
                         *link.gpu_tx < *link.tx * run.thresholds.gpu_to_host_share);
  shortfall = fault.in_gpu_memory ? gpu_shortfall : shortfall;
  fault.rate = rate_under_repair(link, fault);
  fault.rate_was_normal = shortfall && *shortfall < least_rate_change;
  fault.shortfall_share = fault.rate_was_normal ? std::nullopt : shortfall;
  if (fault.in_gpu_memory || (is_of_rate && fault.rate_was_normal)) {
    fault.gpus_tested = std::max(link.gpus_tested, fault.in_gpu_memory ? 1 : 0);
  }
  return fault;
}

bool SummaryView::tested_pair(const LinkSummary& link, std::string_view other_id) const {
  const LinkSummary* const other = this->link(other_id);
  if (other == nullptr || other->status == LinkStatus::untested) {
    return false;
  }
  const auto index_of = [&](const LinkSummary* end) { return static_cast<LinkIndex>(end - run.links.data()); };
  return run.tested_all_pairs ||
         std::ranges::binary_search(run.pairs, TestedPair{std::min(index_of(&link), index_of(other)),
                                                          std::max(index_of(&link), index_of(other))});
}

std::optional<std::string> SummaryView::why_test_is_weaker(const LinkSummary& link, const EarlierFault& fault) const {
  const ProbeSettings& settings = run.heading.settings;
  if (fault.code == FindingCode::flapping && settings.profile != Profile::soak) {
    return "A short run can fall between two flaps; check with --profile soak.";
  }
  if (settings.profile < fault.profile && !shows_in_any_test(fault)) {
    return fmt::format("The fault was found by a longer test; check with --profile {}.", name_of(fault.profile));
  }
  if (const ThresholdKey* key = threshold_for(fault.code);
      key != nullptr && fault.threshold && run.thresholds.*key->member > *fault.threshold) {
    return fmt::format("The fault was found with {} at {:g}, and this run allows {:g}.", key->name, *fault.threshold,
                       run.thresholds.*key->member);
  }
  const Gbps rate = rate_under_repair(link, fault).value_or(Gbps{});
  const bool far_fewer_packets =
      fault.rate && 2 * bytes_in(rate, settings.flow_duration) <
                        bytes_in(*fault.rate, std::min(fault.flow_duration, ProbeSettings{}.flow_duration));
  if (info_of(fault.code).sign == FaultSign::retries && far_fewer_packets) {
    return "This run's flows carried too little to show the loss; check with the earlier --duration and --size.";
  }
  // It would pass if its partners had slowed too, or the baseline or threshold that it failed were gone.
  const bool trained_higher =
      fault.code == FindingCode::low_rate && fault.port_rate && link.port_rate > fault.port_rate;
  const double least_gain = 1 + std::max(least_rate_change, fault.shortfall_share.value_or(0) / 2);
  if (rate_must_rise(fault) && !trained_higher && rate < *fault.rate * least_gain) {
    return fmt::format("No finding names it now, yet at {} it is little or no faster than the {} of before.",
                       to_text(rate), to_text(*fault.rate));
  }
  return std::nullopt;
}

std::optional<std::string> SummaryView::why_unproven(const LinkSummary& link, const EarlierFault& fault) const {
  if (link.status == LinkStatus::untested) {
    return "The link was not tested in both directions.";
  }
  if (link.status != LinkStatus::ok) {
    return link.status == LinkStatus::affected ? "The link suffers from a wider fault, which may hide its own."
                                               : fmt::format("The link's status is {}.", name_of(link.status));
  }
  if (!run.completed) {
    return "The run was cut short.";
  }
  if (!rate_under_repair(link, fault) || link.gpus_tested < fault.gpus_tested) {
    return "GPU memory, where the fault showed, was not tested.";
  }
  if (const Readings missing = missing_readings(link, fault); missing != 0) {
    std::vector<std::string_view> names;
    for (const auto& [bit, name] : reading_names) {
      if ((missing & bit) != 0) {
        names.push_back(name);
      }
    }
    return fmt::format("The readings that showed the fault could not be taken this time: {}.", fmt::join(names, "; "));
  }
  if (!fault.other_end.empty() && !tested_pair(link, fault.other_end)) {
    return fmt::format("The fault lay on the path to {}, which was not tested both ways.", fault.other_end);
  }
  return why_test_is_weaker(link, fault);
}

}  // namespace fabric_probe
