#include "diagnosis/link_figures.hpp"

#include <algorithm>
#include <map>

#include "diagnosis/symptoms/gpu_cables.hpp"
#include "diagnosis/symptoms/spread.hpp"

namespace fabric_probe {
namespace {

LinkStatus status_of_culprit(const Blame& blame) {
  const Finding& finding = blame.finding;
  if (finding.code == FindingCode::down && finding.severity == Severity::fault) {
    return LinkStatus::down;
  }
  if (finding.cause_class == CauseClass::config) {
    return LinkStatus::affected;
  }
  if (finding.scope == Scope::path) {
    return blame.may_be_a_culprit ? LinkStatus::suspect : LinkStatus::affected;
  }
  if (finding.severity != Severity::fault) {
    return LinkStatus::suspect;
  }
  return finding.code == FindingCode::unreachable ? LinkStatus::down : LinkStatus::degraded;
}

/// `ok` stands for "no finding" here; whether the link was tested is settled from its figures.
std::vector<LinkStatus> statuses_from_findings(const Inquiry& inquiry) {
  std::vector<LinkStatus> statuses(inquiry.record.links.size(), LinkStatus::ok);
  for (const Blame& blame : inquiry.blames) {
    if (blame.finding.severity == Severity::note) {
      continue;
    }
    for (const LinkIndex link : blame.culprits) {
      statuses[link] = std::max(statuses[link], status_of_culprit(blame));
    }
    for (const LinkIndex link : blame.affected) {
      const bool is_down = inquiry.layout.eligibility[link] == ProbeEligibility::inactive;
      statuses[link] = std::max(statuses[link], is_down ? LinkStatus::down : LinkStatus::affected);
    }
  }
  return statuses;
}

class FigureMaker {
 public:
  FigureMaker(const Inquiry& inquiry, double scatter)
      : inquiry_(inquiry),
        scatter_(scatter),
        statuses_(statuses_from_findings(inquiry)),
        slows_partners_(statuses_.size()),
        slows_gpu_partners_(statuses_.size()),
        late_(statuses_.size()) {
    for (const Blame& blame : inquiry.blames) {
      const Finding& finding = blame.finding;
      const bool harmless =
          finding.code == FindingCode::pcie_errors || finding.code == FindingCode::gpudirect_unavailable;
      if (finding.severity != Severity::note && (finding.scope != Scope::path || blame.may_be_a_culprit) && !harmless) {
        for (const LinkIndex link : blame.links()) {
          (finding.code == FindingCode::high_latency                       ? late_
           : finding.scope == Scope::gpu_path || blame.is_measured_in_gpus ? slows_gpu_partners_
                                                                           : slows_partners_)[link] = true;
        }
      }
    }
  }

  LinkResult describe(LinkIndex link) {
    const RunRecord& record = inquiry_.record;
    const PortInventory& port = record.port_of(link);
    LinkResult row{.id = record.link_id(link), .host = record.node_of(link).host, .status = statuses_[link]};
    if (record.header.source != Source::imported) {
      row.rail = record.links[link].rail;
    }
    if (const auto& far_end = record.links[link].switch_port) {
      row.switch_port = to_text(*far_end);
    }
    row.port_rate = port.software || port.state != PortState::active ? std::nullopt : port.rate;
    row.tx = rate_of_link(link, FlowRole::sender);
    row.rx = rate_of_link(link, FlowRole::receiver);
    row.latency = latency_of_end({link});
    add_counter_figures(link, row);
    add_extra_rates(link, row);
    const std::vector<GpuInventory>& gpus = record.node_of(link).gpus;
    for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
      if (gpus[gpu].is_served_by(record.links[link].port)) {
        const FlowEndpoint end{link, static_cast<GpuIndex>(gpu)};
        row.gpus.push_back({gpus[gpu].pci, rate_of_end(end, FlowRole::sender), rate_of_end(end, FlowRole::receiver),
                            latency_of_end(end)});
      }
    }
    const bool tested = record.header.source == Source::imported ? row.tx || row.rx : row.tx && row.rx;
    if (row.status == LinkStatus::ok && (!tested || inquiry_.uncleared[link])) {
      row.status = LinkStatus::untested;
    }
    if (inquiry_.layout.asked_for[link]) {
      row.interest = Interest::asked_for;
    } else if (inquiry_.layout.eligibility[link] == ProbeEligibility::not_asked && row.status == LinkStatus::untested) {
      row.interest = Interest::left_out;
    }
    return row;
  }

 private:
  bool has_slow_partner(const FlowPlan& plan, LinkIndex link) const {
    const FlowEndpoint& partner = plan.sender.link == link ? plan.receiver : plan.sender;
    return slows_partners_[partner.link] || (partner.gpu && slows_gpu_partners_[partner.link]);
  }

  /// Visits the flows that show what this end can do: those with healthy partners, or for an end that is itself
  /// troubled and has none, all of them. A GPU's loopback flows count, since they cross its whole path.
  template <typename Test, typename Visit>
  void for_flows_that_show(const FlowEndpoint& end, const Test& applies, const Visit& visit) const {
    const bool troubled = slows_partners_[end.link] || (end.gpu && slows_gpu_partners_[end.link]);
    for (const bool any_partner : {false, true}) {
      bool found = false;
      for (const FlowIndex index : inquiry_.flows_of[end.link]) {
        const FlowSample& flow = inquiry_.flow(index);
        const bool loops = flow.plan.sender.link == flow.plan.receiver.link;
        if (flow.plan.uses_gpu() == end.gpu.has_value() &&
            (loops ? end.gpu && !is_gpu_trial(flow.plan) : inquiry_.compares_with_survey(flow)) && applies(flow) &&
            (any_partner || loops || !has_slow_partner(flow.plan, end.link))) {
          visit(flow);
          found = true;
        }
      }
      if (found || !troubled) {
        return;
      }
    }
  }

  std::optional<Gbps> rate_of_end(const FlowEndpoint& end, FlowRole role) {
    rates_.clear();
    for_flows_that_show(
        end,
        [&](const FlowSample& flow) {
          return (end_of(flow.plan, role) == end || flow.plan.undirected) && has_rate(flow);
        },
        [&](const FlowSample& flow) { rates_.push_back(flow.measured.throughput->rate.value); });
    return rates_.empty() ? std::nullopt : std::optional(Gbps{mean_near_best(rates_, scatter_)});
  }

  /// From the memory that can fill its cable.
  std::optional<Gbps> rate_of_link(LinkIndex link, FlowRole role) {
    const auto gpu = inquiry_.layout.cable_gpu[link];
    const auto from_gpu = gpu ? rate_of_end({link, gpu}, role) : std::nullopt;
    return from_gpu ? from_gpu : rate_of_end({link}, role);
  }

  /// That of its middle flow by p99, so that one descheduled thread does not set the figure.
  std::optional<Latency> latency_of_end(const FlowEndpoint& end) {
    latencies_.clear();
    for_flows_that_show(
        end,
        [&](const FlowSample& flow) {
          return flow.measured.latency && (flow.plan.sender == end || flow.plan.receiver == end) &&
                 (late_[end.link] || !late_[partner_in(flow.plan, end.link)]);
        },
        [&](const FlowSample& flow) { latencies_.push_back(*flow.measured.latency); });
    if (latencies_.empty()) {
      return std::nullopt;
    }
    const auto middle = latencies_.begin() + static_cast<std::ptrdiff_t>((latencies_.size() - 1) / 2);
    std::ranges::nth_element(latencies_, middle, {},
                             [](const Latency& latency) { return std::pair(latency.p99, latency.p50); });
    return *middle;
  }

  /// Retries are counted at the sender, so a link that receives badly takes its partners' count of them.
  void add_counter_figures(LinkIndex link, LinkResult& row) const {
    std::array<std::uint64_t, 2> retries{};
    std::array<Seconds, 2> active{};
    double bits = 0;
    bool clean = true;
    for (const FlowIndex index : inquiry_.flows_of[link]) {
      const FlowSample& flow = inquiry_.flow(index);
      if (!crosses_the_fabric(flow) || !flow.sender_counters ||
          (!slows_partners_[link] && has_slow_partner(flow.plan, link))) {
        continue;
      }
      const auto count =
          flow.sender_counters->empty() ? std::optional<std::uint64_t>(0) : retry_count(*flow.sender_counters);
      clean = clean && count == 0U;
      if (count) {
        const std::size_t role = flow.plan.sender.link == link ? 0 : 1;
        retries.at(role) += *count;
        active.at(role) += flow.measured.active;
        bits += has_rate(flow) ? 8 * bytes_in(flow.measured.throughput->rate, flow.measured.active) : 0;
      }
    }
    for (std::size_t role = 0; role < (slows_partners_[link] ? 2 : 1); ++role) {
      if (active.at(role) > Seconds{0}) {
        row.retries_per_s =
            std::max(row.retries_per_s.value_or(0), static_cast<double>(retries.at(role)) / active.at(role).count());
      }
    }
    // No error in n bits bounds the rate below 3/n, 19 times in 20; n is what the less used direction carried.
    if (inquiry_.record.header.settings.profile == Profile::soak && clean && bits > 0 &&
        std::ranges::min(active) > Seconds{0}) {
      row.bit_error_bound = 3 / (bits * (std::ranges::min(active) / (active[0] + active[1])));
    }
  }

  void add_extra_rates(LinkIndex link, LinkResult& row) const {
    std::map<std::uint32_t, Gbps> by_size;
    for (const FlowIndex index : inquiry_.flows_of[link]) {
      const FlowSample& flow = inquiry_.flow(index);
      if (flow.plan.sender.link != link || flow.plan.uses_gpu() || !has_rate(flow)) {
        continue;
      }
      const Gbps rate = flow.measured.throughput->rate;
      if (flow.plan.receiver.link == link) {
        row.loopback = std::max(row.loopback.value_or(rate), rate);
      } else if (!slows_partners_[link] && has_slow_partner(flow.plan, link)) {
        continue;
      } else if (flow.plan.purpose == FlowPurpose::duplex) {
        row.duplex_tx = std::max(row.duplex_tx.value_or(rate), rate);
      } else if (flow.plan.message_bytes) {
        by_size[*flow.plan.message_bytes] = std::max(by_size[*flow.plan.message_bytes], rate);
      }
    }
    for (const auto& [bytes, rate] : by_size) {
      row.by_size.push_back({bytes, rate});
    }
  }

  const Inquiry& inquiry_;
  double scatter_;
  std::vector<LinkStatus> statuses_;
  std::vector<bool> slows_partners_;      // by link: it holds its partners back
  std::vector<bool> slows_gpu_partners_;  // the same, for flows that use its GPU
  std::vector<bool> late_;                // the same, for latency alone
  std::vector<double> rates_;             // scratch space
  std::vector<Latency> latencies_;
};

}  // namespace

std::vector<LinkResult> describe_links(const Inquiry& inquiry, double scatter) {
  FigureMaker maker(inquiry, scatter);
  std::vector<LinkResult> rows;
  rows.reserve(inquiry.record.links.size());
  for (LinkIndex link = 0; link < inquiry.record.links.size(); ++link) {
    rows.push_back(maker.describe(link));
  }
  return rows;
}

}  // namespace fabric_probe
