#include "diagnosis/model/population.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "diagnosis/model/fit.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

void fold_ends(PartGraph& graph, const Evidence& evidence, std::span<const double> least_harm, bool of_gpus,
               std::vector<Cause>& causes) {
  constexpr std::size_t fewest_hosts = 4;
  constexpr std::size_t large_share_inverse = 4;
  constexpr double gap_ratio = 2;
  constexpr std::size_t blamed_for_each_within_tolerance = 16;  // any sparser is a gap
  std::vector<Cause*> single;
  for (Cause& cause : causes) {
    if (is_one_end(cause.part.kind) && graph.is_gpu(cause.part.set) == of_gpus && cause.timing == Timing::steady) {
      single.push_back(&cause);
    }
  }
  std::ranges::sort(single, {}, [](const Cause* cause) { return cause->level.harm; });
  std::size_t within_tolerance = 0;
  std::vector<Cause*> chain;
  std::set<SetIndex> hosts;
  double harm = 0;
  for (Cause* cause : single) {
    if (harm > 0 && cause->level.harm > std::min(harm * gap_ratio, evidence.symptom.stands_out_from(harm, of_gpus))) {
      break;
    }
    harm = cause->level.harm;
    if (harm < least_harm[cause->part.set]) {
      ++within_tolerance;
    } else {
      chain.push_back(cause);
      hosts.insert(graph.node_of(cause->part.set));
    }
  }
  if (hosts.size() < fewest_hosts || hosts.size() * large_share_inverse < graph.node_count() || within_tolerance < 2 ||
      within_tolerance * blamed_for_each_within_tolerance < chain.size()) {
    return;
  }
  Cause population{.level = {chain[chain.size() / 2]->level.harm, 0}, .is_population = true};
  population.direction = chain.front()->direction;
  for (Cause* cause : chain) {
    population.ends.push_back(cause->part.set);
    population.direction = cause->direction == population.direction ? population.direction : Direction::both;
    population.level.weight += cause->level.weight;
    population.evidence_nats += cause->evidence_nats;
    std::ranges::copy(std::exchange(cause->explained, {}), std::back_inserter(population.explained));
  }
  for (std::vector<std::uint32_t>* indices : {&population.ends, &population.explained}) {
    std::ranges::sort(*indices);
    indices->erase(std::unique(indices->begin(), indices->end()), indices->end());
  }
  population.support = population.explained;
  population.part = {PartKind::fabric, graph.add_group({PartKind::divide, "", population.ends})};
  std::erase_if(causes, [](const Cause& cause) { return cause.explained.empty(); });
  causes.push_back(std::move(population));
}

}  // namespace

std::vector<double> least_harm_by_end(const Evidence& evidence) {
  constexpr std::size_t fewest_ends = 4;
  const PartGraph& graph = evidence.graph;
  std::vector<double> least(graph.end_count());
  for (EndIndex end = 0; end < least.size(); ++end) {
    least[end] = evidence.symptom.tolerance(graph.is_gpu(end)).one;
  }
  std::vector<double> harms;
  for (auto set = static_cast<SetIndex>(graph.end_count()); set < graph.set_count(); ++set) {
    const Group& group = graph.group(set);
    const bool of_gpus = graph.is_gpu(group.ends.front());
    const bool is_proposed = group.name.empty() && group.kind != PartKind::fabric;
    for (const FlowRole role : is_proposed ? std::span<const FlowRole>() : std::span(both_roles)) {
      harms.clear();
      for (const EndIndex end : group.ends) {
        if (const EndState state = evidence.state(end, direction_of(role)); state.is_judged()) {
          harms.push_back(state.steady_harm);
        }
      }
      if (harms.size() < fewest_ends) {
        continue;
      }
      // More than the tolerance is a cause of its own, and then that cause says what stands out from it.
      const double shared =
          std::min(quantile_below(harms, 0.25) - evidence.symptom.scatter, evidence.symptom.tolerance(of_gpus).one);
      for (const EndIndex end : group.ends) {
        least[end] = std::max(least[end], evidence.symptom.stands_out_from(shared, of_gpus));
      }
    }
  }
  return least;
}

void fold_population(PartGraph& graph, const Evidence& evidence, std::span<const double> least_harm,
                     std::vector<Cause>& causes) {
  for (const bool of_gpus : {false, true}) {
    fold_ends(graph, evidence, least_harm, of_gpus, causes);
  }
}

void split_off_common_ends(const Evidence& evidence, std::vector<Cause>& causes) {
  constexpr double clear_margin_nats = 4.6;
  std::vector<Cause> links;
  for (Cause& stretch : causes) {
    if (stretch.part.kind != PartKind::spines || stretch.timing != Timing::at_times) {
      continue;
    }
    std::map<EndIndex, std::vector<SampleIndex>> bad_at;
    for (const SampleIndex index : stretch.support) {
      for (const EndIndex end : evidence.sample(index).route.ends) {
        bad_at[end].push_back(index);
      }
    }
    const auto measurements = [&](std::span<const SampleIndex> samples) -> std::size_t {
      return std::ranges::count_if(samples, [&](SampleIndex index) { return !evidence.sample(index).mirrored; });
    };
    const std::size_t all_bad = measurements(stretch.support);
    const auto all = static_cast<std::size_t>(std::lround(static_cast<double>(all_bad) / stretch.hit_share));
    for (auto& [end, bad] : bad_at) {
      const std::size_t own_bad = measurements(bad);
      const std::size_t own = measurements(evidence.samples_at(end));
      if (own_bad * all <= all_bad * own || all - all_bad < own - own_bad) {
        continue;
      }
      const double nats = cost_of_choosing(all_bad, all) - cost_of_choosing(own_bad, own) -
                          cost_of_choosing(all_bad - own_bad, all - own);
      if (nats > clear_margin_nats + std::log(static_cast<double>(evidence.graph.link_count()))) {
        Cause link = stretch;
        link.part = evidence.graph.part_of(end);
        link.ends.push_back(end);
        link.explained = link.support = std::move(bad);
        link.good_samples = evidence.samples_at(end).size() - link.support.size();
        link.hit_share = static_cast<double>(own_bad) / static_cast<double>(own);
        link.rivals.clear();
        links.push_back(std::move(link));
      }
    }
    for (const Cause& link : links) {
      const auto is_the_links = [&](SampleIndex index) { return std::ranges::binary_search(link.support, index); };
      std::erase_if(stretch.support, is_the_links);
    }
  }
  std::erase_if(causes, [](const Cause& cause) { return cause.support.empty(); });
  std::ranges::move(links, std::back_inserter(causes));
}

}  // namespace fabric_probe
