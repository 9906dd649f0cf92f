#include "diagnosis/describe_figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnosis/describe_gpu_cables.hpp"
#include "diagnosis/phrases.hpp"
#include "record/addressing.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::string_view name_basis(RateBasis basis, bool of_gpus) {
  constexpr std::array names{"its peers (same adapter model and speed)",
                             "the port's payload ceiling",
                             "the ceiling of its PCIe path",
                             "the baseline",
                             "--expect-gbps",
                             "host memory on the same links"};
  return basis == RateBasis::peers && of_gpus ? "its peers (same GPU model and distance)"
                                              : names.at(static_cast<std::size_t>(basis));
}

std::optional<Gbps> copy_rate(const GpuInventory& gpu, Direction direction) {
  if (direction == Direction::both && gpu.copy_to_gpu && gpu.copy_from_gpu) {
    return (*gpu.copy_to_gpu + *gpu.copy_from_gpu) * 0.5;
  }
  return direction == Direction::tx ? gpu.copy_from_gpu : gpu.copy_to_gpu;
}

std::optional<Gbps> typical_copy_rate(const RunRecord& record, const GpuInventory& own, Direction direction) {
  constexpr std::size_t enough = 1024;
  std::vector<double> rates;
  for (std::size_t node = 0; node < record.nodes.size() && rates.size() < enough; ++node) {
    for (const GpuInventory& gpu : record.nodes[node].gpus) {
      if (const auto rate = copy_rate(gpu, direction); rate && &gpu != &own && gpu.model == own.model) {
        rates.push_back(rate->value);
      }
    }
  }
  return rates.empty() ? std::nullopt : std::optional(Gbps{median(std::move(rates))});
}

/// A CUDA copy crosses the GPU's slot and not the path to the adapter, and so tells the two apart.
void add_copy_rates(const Inquiry& inquiry, const Cause& cause, double shortfall, Finding& finding) {
  const FlowEndpoint end = inquiry.graph.endpoint(cause.part.set);
  const GpuInventory& gpu = inquiry.record.node_of(end.link).gpus[*end.gpu];
  finding.evidence.emplace_back("Host memory is fine on this link, which clears the adapter's slot.");
  finding.next_step =
      "The cable is not the cause. Check the PCIe switch between GPU and adapter, and its ACS settings.";
  const auto own = copy_rate(gpu, cause.direction);
  const auto typical = own ? typical_copy_rate(inquiry.record, gpu, cause.direction) : std::nullopt;
  if (!typical) {
    finding.evidence.emplace_back(
        "With no CUDA copy rate to compare, the GPU's slot and the path between them cannot be told apart.");
    return;
  }
  const bool copy_is_slow = 1 - *own / *typical >= std::max(shortfall / 2, inquiry.limits.gpu_slow_share);
  finding.evidence.push_back(fmt::format(
      "A CUDA copy with host memory reaches {} against {} on its peers, which {}.", to_text(*own), to_text(*typical),
      copy_is_slow ? "points at the GPU's slot" : "clears the GPU's slot and leaves the path between them"));
  if (copy_is_slow) {
    finding.next_step =
        "The cable is not the cause. Check the GPU's own PCIe link (nvidia-smi -q, lspci -vv) and reseat it.";
  }
}

void add_rates(const Inquiry& inquiry, const FlowCause& found, Finding& finding) {
  const Cause& cause = found.cause;
  const bool of_gpus = inquiry.graph.is_of_gpus(cause.part);
  const double shortfall = found.rate ? 1 - *found.rate / found.reference->rate : -std::expm1(-cause.level.harm);
  finding.summary += fmt::format(" {} slow", percent(shortfall));
  if (found.rate) {
    finding.evidence.push_back(fmt::format("{} against {} for {}", to_text(*found.rate), to_text(found.reference->rate),
                                           cause.ends.empty() && found.reference->basis == RateBasis::peers
                                               ? "the same links on other routes"
                                               : name_basis(found.reference->basis, of_gpus)));
  }
  if (const auto [least, most] = cause.harm_range; cause.ends.size() > 1 && !cause.is_population && found.rate) {
    const auto rate_at = [&](double harm) { return to_text(*found.rate * std::exp(cause.level.harm - harm)); };
    finding.evidence.push_back(fmt::format("It slows {} of the {} tested there, to between {} and {}.",
                                           cause.ends.size(), count_of(cause.judged_ends, of_gpus ? "GPU" : "link"),
                                           rate_at(most), rate_at(least)));
  }
  if (describe_gpu_cable(inquiry, found, finding)) {
    return;
  }
  if (finding.scope == Scope::gpu_path) {
    add_copy_rates(inquiry, cause, shortfall, finding);
  } else if (finding.scope == Scope::link && found.symptom == SymptomKind::rate) {
    if (const PortInventory& port = inquiry.record.port_of(cause.part.set); port.link_layer == LinkLayer::infiniband) {
      finding.next_step.insert(0, fmt::format("InfiniBand resends on the link without moving any counter that a user "
                                              "can read, so read this port's error "
                                              "rates as root: `mlxlink -d {} -m -c` (or mstlink). ",
                                              port.device));
    }
  }
}

std::string name_gid(const PortInventory& port, std::optional<int> index) {
  const auto entry = std::ranges::find(port.gids, index.value_or(-1), &GidEntry::index);
  if (entry == port.gids.end()) {
    return index ? fmt::format("index {} (empty)", *index) : "no index";
  }
  return fmt::format("index {} ({}, {})", entry->index, to_text(entry->gid), name_of(entry->type));
}

void add_gids(const Inquiry& inquiry, const FlowCause& found, Finding& finding) {
  const RunRecord& record = inquiry.record;
  const FlowPlan* working = found.trials.empty() ? nullptr : &inquiry.flow(found.trials.front()).plan;
  const LinkIndex link = working != nullptr ? working->sender.link : found.cause.ends.front();
  const PortInventory& port = record.port_of(link);
  finding.evidence.push_back(fmt::format("{} uses GID {}", record.link_id(link), name_gid(port, port.gid_index)));
  if (working == nullptr) {
    finding.next_step = "Give the port's network interface an IP address, and unset NCCL_IB_GID_INDEX.";
    return;
  }
  const int index = *working->sender.gid_index;
  finding.summary += fmt::format("; index {} works", index);
  finding.evidence.push_back(fmt::format("{} passed with GID {}", name_flow(record, *working), name_gid(port, index)));
  finding.next_step = fmt::format(
      "Unset NCCL_IB_GID_INDEX so that each port's entry is found at run time, or set it to {}. Indices differ between "
      "pods and move after a flap.",
      index);
}

void add_rails_reached(const Inquiry& inquiry, const FlowCause& found, Finding& finding) {
  const RunRecord& record = inquiry.record;
  for (const FlowIndex index : found.trials) {
    const LinkIndex link = inquiry.flow(index).plan.sender.link;
    const LinkIndex reached = inquiry.flow(index).plan.receiver.link;
    finding.evidence.push_back(fmt::format("{} belongs on rail {} and reaches none of it, but reaches {} on rail {}",
                                           record.link_id(link), record.links[link].rail, record.link_id(reached),
                                           record.links[reached].rail));
  }
}

template <typename Figure>
double median_over(const Inquiry& inquiry, const FlowCause& found, const Figure& figure_of) {
  std::vector<double> figures;
  for (const FlowIndex index : found.flows) {
    figures.push_back(figure_of(inquiry.flow(index)));
  }
  return quantile_below(std::move(figures), 0.5);
}

}  // namespace

void add_figures(const Inquiry& inquiry, const FlowCause& found, Finding& finding) {
  const Level& level = found.cause.level;
  switch (found.symptom) {
    case SymptomKind::loss:
      finding.evidence.push_back(fmt::format("{:.0f} errors in {:.0f} packets ({:.1e} a packet)",
                                             level.harm * level.weight, level.weight, level.harm));
      break;
    case SymptomKind::rate:
    case SymptomKind::loopback_rate:
    case SymptomKind::duplex_rate:
      add_rates(inquiry, found, finding);
      break;
    case SymptomKind::latency:
      finding.summary += fmt::format(
          " of {:.1f} us, where {:.1f} us is usual",
          median_over(inquiry, found, [](const FlowSample& flow) { return flow.measured.latency->p50.count(); }),
          found.usual_latency->count());
      finding.evidence.emplace_back("A round trip does not show which direction is late.");
      if (found.cause.blames_a_host()) {
        finding.next_step.insert(0, "Rule out CPU power saving and PCIe ASPM on the host. ");
      }
      break;
    case SymptomKind::packet_size:
      finding.summary += fmt::format(" over {:.0f} bytes", median_over(inquiry, found, [](const FlowSample& flow) {
                                       return *flow.failure->largest_working_bytes;
                                     }));
      break;
    case SymptomKind::wrong_gid:
      add_gids(inquiry, found, finding);
      break;
    case SymptomKind::wrong_rail:
      add_rails_reached(inquiry, found, finding);
      break;
    default:
      break;
  }
}

}  // namespace fabric_probe
