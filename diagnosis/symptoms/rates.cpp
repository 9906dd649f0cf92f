#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnosis/phrases.hpp"
#include "diagnosis/symptoms/spread.hpp"
#include "diagnosis/symptoms/symptoms.hpp"
#include "diagnosis/symptoms/yardsticks.hpp"
#include "record/ceiling.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

/// Less loss than this costs a flow under 1% of its rate.
constexpr double slowing_loss_per_packet = 2e-5;

class RateMeter {
 public:
  RateMeter(Inquiry& inquiry, std::span<const FlowCause> earlier, RateFlows flows)
      : inquiry_(inquiry),
        graph_(inquiry.graph),
        limits_(inquiry.limits),
        flows_(flows),
        ceilings_(graph_.link_count()) {
    rates_.peers_of.resize(graph_.end_count());
    rates_.symptom.capacity.resize(graph_.end_count());
    for (EndIndex end = 0; end < graph_.end_count(); ++end) {
      rates_.symptom.shown_elsewhere.push_back(flows == RateFlows::usual
                                                   ? inquiry.layout.is_cable_gpu(graph_.endpoint(end))
                                                   : graph_.is_gpu(end) || !inquiry.layout.cable_gpu[end]);
    }
    collect_samples(earlier);
  }

  Rates run() {
    sort_into_peers();
    std::array<Population, 2> harms;  // of links, and of GPUs
    for (Rates::Peers& peers : rates_.peers) {
      expect(peers, harms.at(graph_.is_gpu(peers.ends.front()) ? 1 : 0));
    }
    Symptom& symptom = rates_.symptom;
    // No healthy link is known to be three times the tolerance slow. Of GPUs, only the clouds' pass mark is known.
    constexpr double most_healthy_tolerances = 3;
    const double link_harm = harm_of_shortfall(limits_.slow_share);
    symptom.links =
        tolerance_of(harms[0], link_harm, most_healthy_tolerances * link_harm, symptom.scatter, rates_.link_spread);
    symptom.gpus = tolerance_of(harms[1], harm_of_shortfall(limits_.gpu_slow_share),
                                -std::log(limits_.gpu_to_host_share), symptom.gpu_scatter, rates_.gpu_spread);
    // A GPU's flows cross its link too, and so vary as much.
    symptom.gpus.one = std::max(symptom.gpus.one, symptom.links.one * limits_.gpu_slow_share / limits_.slow_share);
    const bool has_virtual_machine = std::ranges::any_of(inquiry_.record.nodes, &NodeInventory::virtual_machine);
    symptom.route_tolerance =
        std::max({harm_of_shortfall(has_virtual_machine ? limits_.vm_path_slow_share : limits_.path_slow_share),
                  std::min(limits_.confirm_sigmas * symptom.scatter, harm_past_any_spread), symptom.links.one});
    for (Sample& sample : symptom.samples) {
      const auto [from, to] = sample.route.ends;
      sample.harm =
          static_cast<float>(std::min(symptom.capacity[from][0], symptom.capacity[to][1]) - std::log(rate_in(sample)));
    }
    allow_for_narrow_uplinks();
    drop_slowed_by_lost_acknowledgements();
    return std::move(rates_);
  }

 private:
  /// Each direction of each end against its typical peer.
  struct Population {
    std::vector<double> harms;
    double samples = 0;
  };

  double rate_in(const Sample& sample) const { return inquiry_.flow(sample.flow).measured.throughput->rate.value; }

  /// One route carries less than a host's link where each uplink is the slower, as with two at 200G for a port at 400G.
  void allow_for_narrow_uplinks() {
    std::array<std::vector<double>, 2> harms;  // on several routes, and on one
    std::vector<Sample>& samples = rates_.symptom.samples;
    for (const Sample& sample : inquiry_.wiring.hops().empty() ? std::span<Sample>() : std::span(samples)) {
      if (!inquiry_.flow(sample.flow).plan.uses_gpu()) {
        harms.at(sample.one_route ? 1 : 0).push_back(sample.harm);
      }
    }
    if (harms[0].empty() || harms[1].empty()) {
      return;
    }
    const double usual = quantile(std::move(harms[1]), 0.25) - quantile(std::move(harms[0]), 0.25);
    for (Sample& sample : usual > rates_.symptom.route_tolerance / 2 ? std::span(samples) : std::span<Sample>()) {
      sample.harm -= sample.one_route ? static_cast<float>(usual) : 0;
    }
  }

  /// Their acknowledgements may have returned over a lossy hop or stretch, and their routes were not traced.
  void drop_slowed_by_lost_acknowledgements() {
    const Routers& routers = inquiry_.wiring.routers();
    std::erase_if(rates_.symptom.samples, [&](const Sample& sample) {
      const LinkIndex from = graph_.link_of(sample.route.ends[1]);
      const LinkIndex to = graph_.link_of(sample.route.ends[0]);
      const auto may_cross_hop = [&](const SwitchHop& hop) {
        return routers.leaf_of(from) != routers.leaf_of(to) &&
               (routers.leaf_of(from) == hop.from || routers.leaf_of(to) == hop.to);
      };
      const auto crosses = [&](const Part& stretch) { return graph_.crosses({{from, to}}, stretch, Direction::both); };
      return sample.harm >= rates_.symptom.links.one / 2 &&
             (std::ranges::any_of(lossy_hops_, may_cross_hop) || std::ranges::any_of(lossy_stretches_, crosses));
    });
  }

  void collect_samples(std::span<const FlowCause> earlier) {
    std::vector<bool> is_slowed(inquiry_.record.flows.size());
    for (const FlowCause& found : earlier) {
      const bool slows = found.symptom == SymptomKind::loss && found.cause.level.harm >= slowing_loss_per_packet;
      for (const FlowIndex index : slows ? std::span(found.flows) : std::span<const FlowIndex>()) {
        is_slowed[index] = true;
      }
      if (slows && found.cause.part.kind == PartKind::hop) {
        lossy_hops_.push_back(inquiry_.wiring.hops()[found.cause.part.hop]);
      } else if (slows) {
        inquiry_.set_aside_ends(found.cause.ends);
        if (is_stretch(found.cause.part.kind)) {
          lossy_stretches_.push_back(found.cause.part);
        }
      }
    }
    // A lossy hop also slows flows whose routes were never traced.
    for (const Sample& seen : lossy_hops_.empty() ? std::vector<Sample>() : loss_symptom(inquiry_).samples) {
      is_slowed[seen.flow] = is_slowed[seen.flow] || seen.harm >= slowing_loss_per_packet;
    }
    Symptom& symptom = rates_.symptom;
    std::array meters{ScatterMeter(graph_.end_count()), ScatterMeter(graph_.end_count())};
    for (FlowIndex index = 0; index < is_slowed.size(); ++index) {
      const FlowSample& flow = inquiry_.flow(index);
      const bool fills_cables =
          inquiry_.layout.is_cable_gpu(flow.plan.sender) && inquiry_.layout.is_cable_gpu(flow.plan.receiver);
      if (auto sample = has_rate(flow) && inquiry_.compares_with_survey(flow) && !is_slowed[index] &&
                                fills_cables == (flows_ == RateFlows::cable_gpus)
                            ? inquiry_.sample_of(index)
                            : std::nullopt) {
        if (fills_cables) {
          sample->route.ends = {flow.plan.sender.link, flow.plan.receiver.link};
        }
        add_sample(inquiry_, *sample, symptom);
        if (!sample->isolated && !sample->one_route && sample->contention != Contention::observed) {
          meters.at(flow.plan.uses_gpu() && !fills_cables ? 1 : 0).add(sample->route, std::log(rate_in(*sample)));
        }
      }
    }
    constexpr double most_scatter = harm_past_any_spread / 6;
    symptom.scatter = std::min(meters[0].scatter(), most_scatter);
    symptom.gpu_scatter = std::clamp(meters[1].scatter(), symptom.scatter, most_scatter);
    // In a ring of a few GPUs, one slow one spoils most of the differences.
    constexpr std::size_t enough_gpus = 8;
    if (graph_.end_count() - graph_.link_count() < enough_gpus) {
      symptom.gpu_scatter = std::min(symptom.gpu_scatter, 2 * symptom.scatter);
    }
    samples_at_ = IndexLists(graph_.end_count(), [&](const auto& file) {
      for (SampleIndex index = 0; index < symptom.samples.size(); ++index) {
        for (const EndIndex end : symptom.samples[index].route.ends) {
          file(end, index);
        }
      }
    });
  }

  /// Links are peers by model, trained rate, MTU and PCIe ceiling; GPUs by model, distance and the peers of their
  /// links.
  void sort_into_peers() {
    const auto join = [&](auto& known, const auto& key, EndIndex end) {
      const auto [found, is_new] = known.try_emplace(key, rates_.peers.size());
      if (is_new) {
        rates_.peers.emplace_back();
      }
      rates_.peers[found->second].ends.push_back(end);
      rates_.peers_of[end] = found->second;
    };
    const RunRecord& record = inquiry_.record;
    std::map<std::tuple<std::string_view, LinkLayer, std::optional<Gbps>, std::optional<Gbps>>, std::uint32_t> links;
    std::map<std::tuple<std::string_view, Distance, std::uint32_t>, std::uint32_t> gpus;
    for (EndIndex end = 0; end < graph_.end_count(); ++end) {
      const auto [link, gpu, gid_index] = graph_.endpoint(end);
      const PortInventory& port = record.port_of(link);
      if (gpu) {
        const GpuInventory& own = record.node_of(link).gpus[*gpu];
        join(gpus, std::tuple(std::string_view(own.model), own.distance, rates_.peers_of[link]), end);
      } else {
        const auto ceiling = link_ceiling(inquiry_, link, flows_);
        ceilings_[link] = ceiling.value_or(Gbps{});
        join(links, std::tuple(std::string_view(port.model), port.link_layer, wire_ceiling(port), ceiling), end);
      }
    }
    for (const auto& [key, index] : links) {
      const PortInventory& port = record.port_of(rates_.peers[index].ends.front());
      if (links.size() > 1 && flows_ == RateFlows::usual) {
        graph_.add_group({PartKind::peers,
                          fmt::format("every {} port at {}", port.model, to_text(port.rate.value_or(Gbps{}))),
                          rates_.peers[index].ends});
      }
    }
  }

  /// What the end does at best with partners that are meant to be as fast.
  std::optional<double> best_rate(EndIndex end, FlowRole role) {
    own_rates_.clear();
    for (const SampleIndex index : samples_at_[end]) {
      const Sample& sample = rates_.symptom.samples[index];
      const EndIndex partner = sample.route.end(opposite(role));
      const bool is_as_fast =
          (graph_.is_gpu(end) || !graph_.is_gpu(partner)) &&
          ceilings_[graph_.link_of(partner)] >= ceilings_[graph_.link_of(end)] * (1 - limits_.slow_share / 2);
      if (sample.route.end(role) == end && is_as_fast && (!sample.isolated || own_rates_.empty())) {
        own_rates_.push_back(rate_in(sample));
      }
    }
    return own_rates_.empty() ? std::nullopt : std::optional(mean_near_best(own_rates_, rates_.symptom.scatter));
  }

  /// An end that was approved as slower than its peers is held to its own figure, unless that was only noise.
  double approved_share(EndIndex end, FlowRole role, std::optional<Gbps> approved_peers) const {
    const double own =
        approved_peers ? approved_rate(inquiry_, end, role).value_or(*approved_peers) / *approved_peers : 1;
    return own > 0 && 1 - own > limits_.slow_share / 4 ? own : 1;
  }

  /// What the best leaf reaches, where all its links stand clear of `typical`: most links are then behind slow leaves.
  double raised_to_best_leaf(double typical, const std::map<SetIndex, std::vector<double>>& rates_by_leaf) const {
    constexpr std::size_t least_rates = 6;
    const double clear = typical * std::exp(std::max(harm_of_shortfall(limits_.slow_share),
                                                     limits_.confirm_sigmas * rates_.symptom.scatter));
    for (const auto& [leaf, rates] : rates_by_leaf) {
      if (leaf != no_set && rates.size() >= least_rates && std::ranges::min(rates) > clear) {
        typical = std::max(typical, median(rates));
      }
    }
    return typical;
  }

  /// Sets what is expected of these peers, and appends each one's harm against the typical one.
  void expect(Rates::Peers& peers, Population& population) {
    constexpr double good_sigmas = 2.5;
    const bool of_gpus = graph_.is_gpu(peers.ends.front());
    const double least_shortfall = of_gpus ? limits_.gpu_slow_share : limits_.slow_share;
    auto approved = typical_approved_rate(inquiry_, peers.ends);
    if (approved && !of_gpus && is_beyond_reach(inquiry_, peers.ends.front(), flows_, *approved)) {
      approved = std::min(*approved, ceilings_[peers.ends.front()]);
    }
    std::vector<double> rates;
    std::map<SetIndex, std::vector<double>> rates_by_leaf;
    for (const EndIndex end : peers.ends) {
      for (const FlowRole role : both_roles) {
        if (const auto best = best_rate(end, role)) {
          population.samples += static_cast<double>(own_rates_.size());
          rates.push_back(*best / approved_share(end, role, approved));
          rates_by_leaf[of_gpus ? no_set : graph_.leaf_of(end)].push_back(rates.back());
        }
      }
    }
    const LinkIndex first = graph_.link_of(peers.ends.front());
    const Rates::Peers& their_links = rates_.peers[rates_.peers_of[first]];
    peers.expected = of_gpus ? their_links.expected : ceilings_[first].value > 0 ? ceilings_[first] : Gbps{1};
    if (!rates.empty()) {
      const double scatter = of_gpus ? rates_.symptom.gpu_scatter : rates_.symptom.scatter;
      const double usual = typical_of_the_good(rates, std::max(least_shortfall * 0.8, good_sigmas * scatter));
      peers.expected = peers.typical.emplace(raised_to_best_leaf(usual, rates_by_leaf));
      std::ranges::transform(rates, std::back_inserter(population.harms),
                             [&](double rate) { return std::log(peers.expected.value / rate); });
      const auto yardstick =
          of_gpus ? gpu_yardstick(inquiry_, peers.ends, their_links) : link_yardstick(inquiry_, peers.ends, flows_);
      // Scaled so that a rate at the pass mark is at the tolerance.
      if (yardstick && yardstick->pass_mark() > peers.expected * (1 - least_shortfall / 2)) {
        peers.expected = yardstick->pass_mark() * (1 / (1 - least_shortfall));
        peers.outside = yardstick->reference;
      }
    } else if (!of_gpus && std::ranges::any_of(peers.ends, [&](EndIndex end) { return !samples_at_[end].empty(); })) {
      inquiry_.gaps.push_back(
          {"the full rate of " + name_links(inquiry_.record, peers.ends), "no partner on the rail is as fast"});
    }
    for (const EndIndex end : peers.ends) {
      for (std::size_t slot = 0; slot < both_roles.size(); ++slot) {
        const double own = std::log(peers.expected.value * approved_share(end, both_roles.at(slot), approved));
        auto& capacity = rates_.symptom.capacity;
        capacity[end].at(slot) = of_gpus ? std::min(own, capacity[graph_.link_of(end)].at(slot)) : own;
      }
    }
  }

  Tolerance tolerance_of(const Population& population, double least_harm, double most_healthy_harm, double scatter,
                         std::optional<double>& spread) const {
    const std::vector<double>& harms = population.harms;
    if (harms.empty()) {
      return {least_harm, least_harm};
    }
    spread = spread_of(harms, scatter, population.samples / static_cast<double>(harms.size()));
    return tolerance_for(least_harm, most_healthy_harm, *spread, harms.size(), limits_.confirm_sigmas);
  }

  Inquiry& inquiry_;
  PartGraph& graph_;
  const Thresholds& limits_;
  RateFlows flows_;
  Rates rates_;
  IndexLists samples_at_;       // by end; a link's leave out its GPUs'
  std::vector<Gbps> ceilings_;  // by link; 0 where unknown
  std::vector<double> own_rates_;
  std::vector<SwitchHop> lossy_hops_;
  std::vector<Part> lossy_stretches_;  // that no trace has narrowed to a hop
};

}  // namespace

EndIndex Rates::slower_end_of(const Route& route) const {
  const auto [from, to] = route.ends;
  return symptom.capacity[from][0] <= symptom.capacity[to][1] ? from : to;
}

RateReference Rates::reference_of(EndIndex end, Direction direction, bool is_one_host) const {
  const Peers& own = peers[peers_of[end]];
  const Gbps expected{std::exp(symptom.capacity[end].at(direction == Direction::rx ? 1 : 0))};
  if (own.outside && (!is_one_host || own.ends.size() <= 2 || own.typical < expected * std::exp(-symptom.links.one))) {
    return *own.outside;
  }
  constexpr double rounding = 0.999;
  const bool has_own_figure = expected < own.expected * rounding;
  return has_own_figure ? RateReference{expected, RateBasis::baseline} : RateReference{own.typical.value_or(expected)};
}

std::optional<double> Rates::least_found(double least_harm, bool of_gpus) const {
  constexpr double nearly_all_sigmas = 2.5;
  const auto spread = of_gpus ? gpu_spread : link_spread;
  // Each sample must also be plainly bad by itself.
  constexpr double plain_sigmas = 4;
  const double plain_harm = plain_sigmas * (of_gpus ? symptom.gpu_scatter : symptom.scatter);
  return spread ? std::optional(shortfall_of_harm(std::max(least_harm + nearly_all_sigmas * *spread, plain_harm)))
                : std::nullopt;
}

Rates rate_symptom(Inquiry& inquiry, std::span<const FlowCause> earlier, RateFlows flows) {
  return RateMeter(inquiry, earlier, flows).run();
}

}  // namespace fabric_probe
