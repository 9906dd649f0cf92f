#include "diagnosis/inquiry.hpp"

#include <algorithm>
#include <tuple>

namespace fabric_probe {

bool crosses_the_fabric(const FlowSample& flow) {
  const FlowPurpose purpose = flow.plan.purpose;
  return flow.plan.sender.link != flow.plan.receiver.link && purpose != FlowPurpose::gid_trial &&
         purpose != FlowPurpose::rail_trial;
}

bool is_comparable(const FlowSample& flow) {
  return crosses_the_fabric(flow) && flow.plan.purpose != FlowPurpose::duplex && !flow.plan.message_bytes;
}

Inquiry::Inquiry(const RunRecord& run, Retesting retesting)
    : record(run),
      limits(run.header.thresholds),
      layout(run),
      node_lost(run.nodes.size()),
      explained(run.links.size()),
      uncleared(run.links.size()),
      retesting_(retesting),
      bookings_(run.links.size()) {
  if (run.header.baseline) {
    if (const auto mismatch = baseline_mismatch(run.header)) {
      gaps.push_back({"comparison with the baseline", *mismatch});
    } else {
      baseline = &*run.header.baseline;
      expectations = match_baseline(run, *baseline);
    }
  }
  for (LinkIndex link = 0; link < run.links.size(); ++link) {
    if (layout.standing[link] == Standing::probed) {
      probed.push_back(link);
    }
  }
  for (const LostNode& lost : run.lost_nodes) {
    node_lost[lost.node] = true;
  }
  flows_of = IndexLists(run.links.size(), [&](const auto& file) {
    for (FlowIndex index = 0; index < run.flows.size(); ++index) {
      const FlowPlan& plan = run.flows[index].plan;
      file(plan.sender.link, index);
      if (plan.receiver.link != plan.sender.link) {
        file(plan.receiver.link, index);
      }
    }
  });
}

void Inquiry::explain(std::span<const LinkIndex> links) {
  for (const LinkIndex link : links) {
    explained[link] = true;
  }
}

std::vector<LinkIndex> Inquiry::pick_partners(LinkIndex link, std::size_t count, const LinkTest& is_good) {
  constexpr std::size_t enough_to_choose_from = 16;
  constexpr std::size_t farthest_place = 512;  // keeps a rail full of suspects from costing its length squared
  const auto rail = rail_of(link);
  const std::size_t home = layout.position[link];
  using Rank = std::tuple<std::ptrdiff_t, bool, int, std::size_t, LinkIndex>;
  std::vector<Rank> candidates;
  const auto consider = [&](std::size_t place, std::size_t distance) {
    if (place >= rail.size() || explained[rail[place]] || !is_reachable(rail[place]) || !is_good(rail[place])) {
      return;
    }
    const LinkIndex other = rail[place];
    const auto met = std::ranges::count_if(flows_of[link], [&](FlowIndex index) {
      return is_retest(flow(index)) && partner_in(flow(index).plan, link) == other;
    });
    candidates.emplace_back(met, !layout.same_leaf(link, other), bookings_[other], distance, other);
  };
  const std::size_t reach = std::min(rail.size(), farthest_place);
  for (std::size_t distance = 1; distance < reach && candidates.size() < enough_to_choose_from; ++distance) {
    consider(home + distance, distance);
    consider(home - distance, distance);  // wraps to a place past the end
  }
  std::ranges::sort(candidates);
  std::vector<LinkIndex> partners;
  for (std::size_t at = 0; at < std::min(count, candidates.size()); ++at) {
    partners.push_back(std::get<4>(candidates[at]));
    ++bookings_[partners.back()];
  }
  return partners;
}

bool Inquiry::retest_with_partners(const FlowEndpoint& end, FlowRole role, std::size_t count, const LinkTest& is_good,
                                   double duration_factor) {
  if (retesting_ == Retesting::over || !is_reachable(end.link)) {
    return false;
  }
  const auto partners = pick_partners(end.link, count, is_good);
  for (std::size_t asked = 0; asked < count && !partners.empty(); ++asked) {
    retest_with(end, role, partners[asked % partners.size()], duration_factor);
  }
  return !partners.empty();
}

void Inquiry::retest_with(const FlowEndpoint& end, FlowRole role, LinkIndex partner, double duration_factor) {
  FlowPlan plan{.sender = end, .receiver = {partner}};
  if (role == FlowRole::receiver) {
    std::swap(plan.sender, plan.receiver);
  }
  repeat_alone(plan, duration_factor);
}

void Inquiry::repeat_alone(const FlowPlan& plan, double duration_factor) {
  if (!is_reachable(plan.sender.link) || !is_reachable(plan.receiver.link)) {
    return;
  }
  retests.push_back({.sender = plan.sender,
                     .receiver = plan.receiver,
                     .purpose = FlowPurpose::retest,
                     .duration = record.header.settings.flow_duration * duration_factor,
                     .flow_label = plan.flow_label});
}

}  // namespace fabric_probe
