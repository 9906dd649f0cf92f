#include <algorithm>
#include <map>

#include "diagnosis/symptoms/spread.hpp"
#include "diagnosis/symptoms/symptoms.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

Micros latency_in(const Inquiry& inquiry, const Sample& sample) {
  return inquiry.flow(sample.flow).measured.latency->p50;
}

/// A software device answers when the CPU scheduler lets it, which on a busy host is some time slices later.
Micros least_excess(const Inquiry& inquiry, const Sample& sample) {
  constexpr std::chrono::milliseconds scheduling_delay{20};
  const auto is_software = [&](EndIndex link) { return inquiry.record.port_of(link).software; };
  return std::max(Micros{inquiry.limits.latency_excess_us},
                  std::ranges::any_of(sample.route.ends, is_software) ? Micros{scheduling_delay} : Micros{0});
}

/// By link: the lower quartile of its peers' best latencies, or the baseline's figure.
std::vector<Micros> usual_latencies(const Inquiry& inquiry, std::span<const Sample> samples) {
  std::vector<Micros> best(inquiry.record.links.size(), Micros::max());
  for (const Sample& sample : samples) {
    for (const EndIndex link : sample.route.ends) {
      best[link] = !sample.isolated || best[link] == Micros::max() ? std::min(best[link], latency_in(inquiry, sample))
                                                                   : best[link];
    }
  }
  std::map<std::pair<std::string_view, LinkLayer>, std::vector<LinkIndex>> peers;
  for (LinkIndex link = 0; link < best.size(); ++link) {
    if (const PortInventory& port = inquiry.record.port_of(link); best[link] != Micros::max()) {
      peers[{port.model, port.link_layer}].push_back(link);
    }
  }
  std::vector<Micros> usual(best.size());
  for (const auto& [kind, links] : peers) {
    std::vector<double> values;
    std::ranges::transform(links, std::back_inserter(values), [&](LinkIndex link) { return best[link].count(); });
    const Micros typical{quantile_below(std::move(values), 0.25)};
    for (const LinkIndex link : links) {
      usual[link] = typical;
      if (inquiry.baseline != nullptr) {
        const LinkExpectation& expected = inquiry.expectations[link];
        const auto own = expected.own != nullptr ? expected.own->latency_p50 : std::nullopt;
        usual[link] = own ? std::max(*own, expected.model_latency_p50.value_or(*own))
                          : expected.model_latency_p50.value_or(typical);
      }
    }
  }
  return usual;
}

}  // namespace

Latencies latency_symptom(const Inquiry& inquiry) {
  Latencies latencies{.symptom = {.has_direction = false}};  // a round trip does not show which way is late
  Symptom& symptom = latencies.symptom;
  ScatterMeter meter(inquiry.record.links.size());
  for (FlowIndex index = 0; index < inquiry.record.flows.size(); ++index) {
    const FlowSample& flow = inquiry.flow(index);
    const bool counts =
        flow.measured.latency && flow.measured.latency->p50 > Micros{0} && is_comparable(flow) && !flow.plan.uses_gpu();
    if (auto sample = counts ? inquiry.sample_of(index) : std::nullopt) {
      sample->contention = std::min(sample->contention, Contention::possible);  // it is measured before the load
      sample->nearness = std::min(sample->nearness, Nearness::near);            // a late link only seems far
      symptom.samples.push_back(*sample);
      meter.add(sample->route, std::log(latency_in(inquiry, *sample).count()));
    }
  }
  latencies.usual = usual_latencies(inquiry, symptom.samples);
  const auto usual_in = [&](const Sample& sample) {
    return std::max(latencies.usual[sample.route.ends[0]], latencies.usual[sample.route.ends[1]]);
  };
  const auto is_far = [&](const Sample& sample) {
    return !inquiry.layout.same_leaf(sample.route.ends[0], sample.route.ends[1]);
  };
  // What further switches add. Without a map, near and far flows are mixed, and the upper quartile is a far one.
  std::vector<double> far_ratios;
  for (const Sample& sample : symptom.samples) {
    if (is_far(sample) && !sample.isolated) {
      far_ratios.push_back(latency_in(inquiry, sample) / usual_in(sample));
    }
  }
  const double ratio = std::max(inquiry.limits.latency_ratio, 1.01);
  // The farthest flows of three tiers cross twice as many further switches as those of two.
  constexpr std::size_t routers_of_two_tiers = 3;
  const bool has_three_tiers = std::ranges::any_of(
      inquiry.record.routes, [](const TracedRoute& route) { return route.trace.hops.size() > routers_of_two_tiers; });
  const double far_share = has_three_tiers ? 0.9 : inquiry.layout.leaf_count > 0 ? 0.5 : 0.75;
  const double most_far_ratio = has_three_tiers ? 2 * ratio - 1 : ratio;
  const double far_ratio =
      far_ratios.empty() ? 1 : std::clamp(quantile(std::move(far_ratios), far_share), 1.0, most_far_ratio);
  for (Sample& sample : symptom.samples) {
    const Micros usual = usual_in(sample);
    const double over = latency_in(inquiry, sample) / usual - (is_far(sample) ? far_ratio - 1 : 0);
    const double least_high = std::max(ratio, 1 + least_excess(inquiry, sample) / usual);
    sample.harm = static_cast<float>(std::log(std::max(over, 1.0)) / std::log(least_high));
  }
  // Busy CPUs scatter a latency far more than a rate.
  symptom.scatter = meter.scatter() / std::log(ratio);
  const double least = std::max(1.0, inquiry.limits.confirm_sigmas / 2 * symptom.scatter);
  symptom.links = symptom.gpus = {least, least};
  symptom.route_tolerance = std::max(least, inquiry.limits.confirm_sigmas * symptom.scatter);
  return latencies;
}

}  // namespace fabric_probe
