#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnosis/rates/stages.hpp"
#include "diagnosis/wording.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// GPUs that should all reach the same rate.
struct LikeGpus {
  std::vector<EndIndex> ends;
  Gbps host_rate;  // of their links' like
  Distance distance = Distance::pix;
};

class GpuRateSearch {
 public:
  GpuRateSearch(Inquiry& inquiry, const LinkRates& links) : inquiry_(inquiry), links_(links), table_(tabulate()) {}

  std::vector<Blame> run() {
    if (table_.observations.empty()) {
      return {};
    }
    // In a ring of a few GPUs, one slow one spoils half of the differences from which noise is measured.
    constexpr std::size_t enough_gpus_for_noise = 8;
    if (table_.judged_ends < enough_gpus_for_noise) {
      table_.noise = std::min(table_.noise, 2 * links_.table.noise);
    }
    const std::vector<LikeGpus> likes = set_expected_rates();
    SlowSearch search(inquiry_, table_);
    std::vector<std::string> yardsticks;  // by shortfall
    for (const LikeGpus& like : likes) {
      const auto [rate, least_deficit, name] = yardstick_of(like);
      search.try_yardstick(place_of(like.ends), like.ends, rate, least_deficit);
      yardsticks.resize(search.shortfalls().size(), name);
    }
    try_places(search);
    search.judge_each_side();
    yardsticks.resize(search.shortfalls().size(), "like GPUs");
    std::vector<Blame> blames;
    for (std::size_t at = 0; at < yardsticks.size(); ++at) {
      if (search.shortfalls()[at].outcome != SlowOutcome::only_under_load) {
        blames.push_back(blame(search.shortfalls()[at], yardsticks[at]));
      }
    }
    return blames;
  }

 private:
  bool link_is_good(LinkIndex link) const {
    return !inquiry_.explained[link] && links_.typical[link].value > 0 &&
           std::ranges::all_of(
               both_roles, [&](FlowRole role) { return links_.table.state[side_of(link, role)] == SideState::good; });
  }

  RateTable tabulate() const {
    const RunRecord& record = inquiry_.record;
    std::vector<FlowEndpoint> ends;
    std::vector<EndIndex> first_end(record.links.size());
    for (const LinkIndex link : inquiry_.probed) {
      first_end[link] = static_cast<EndIndex>(ends.size());
      for (const GpuIndex gpu : link_is_good(link) ? usable_gpus(record, link) : std::vector<GpuIndex>{}) {
        ends.push_back({link, gpu});
      }
    }
    const auto gpu_ends = static_cast<EndIndex>(ends.size());
    for (LinkIndex link = 0; link < record.links.size(); ++link) {
      ends.push_back({link});
    }
    const auto end_index = [&](const FlowEndpoint& end) -> std::optional<EndIndex> {
      if (!end.gpu) {
        return link_is_good(end.link) ? std::optional(gpu_ends + end.link) : std::nullopt;
      }
      for (EndIndex at = first_end[end.link]; at < gpu_ends && ends[at].link == end.link; ++at) {
        if (ends[at].gpu == end.gpu) {
          return at;
        }
      }
      return std::nullopt;
    };
    std::vector<Observation> observations;
    for (FlowIndex index = 0; index < record.flows.size(); ++index) {
      const FlowSample& flow = record.flows[index];
      if (!flow.plan.uses_gpu() || !has_rate(flow) || !is_comparable(flow)) {
        continue;
      }
      const auto sender = end_index(flow.plan.sender);
      const auto receiver = end_index(flow.plan.receiver);
      if (sender && receiver) {
        observations.push_back({side_of(*sender, FlowRole::sender), side_of(*receiver, FlowRole::receiver), index,
                                is_retest(flow), inquiry_.has_collided(flow), flow.measured.throughput->rate});
      }
    }
    return {std::move(ends), gpu_ends, record.links.size(), std::move(observations), inquiry_.limits.gpu_slow_share};
  }

  const GpuInventory& gpu_at(EndIndex end) const {
    return inquiry_.record.node_of(table_.ends[end].link).gpus[*table_.ends[end].gpu];
  }

  /// Below 1 behind a slow switch or rail, which holds back its GPUs too.
  double link_share(Side side) const {
    const LinkIndex link = table_.end_at(side).link;
    return links_.table.expected[side_of(link, role_of(side))] / links_.typical[link];
  }

  std::vector<LikeGpus> set_expected_rates() {
    std::map<std::tuple<std::string_view, Distance, Gbps>, LikeGpus> by_key;
    for (EndIndex end = 0; end < table_.ends.size(); ++end) {
      const LinkIndex link = table_.ends[end].link;
      for (const FlowRole role : both_roles) {
        table_.expected[side_of(end, role)] = links_.table.expected[side_of(link, role)];
        table_.state[side_of(end, role)] = link_is_good(link) ? SideState::good : SideState::blamed;
      }
      if (end < table_.judged_ends) {
        LikeGpus& like = by_key[{gpu_at(end).model, gpu_at(end).distance, links_.typical[link]}];
        like.ends.push_back(end);
        like.host_rate = links_.typical[link];
        like.distance = gpu_at(end).distance;
      }
    }
    std::vector<Gbps> expected = table_.expected;
    std::vector<LikeGpus> likes;
    for (auto& [key, like] : by_key) {
      // A GPU with no like that the survey measured on a sound link is its own like.
      const auto surveyed = typical_rate(like, true);
      const Gbps typical = surveyed ? *surveyed : typical_rate(like, false).value_or(like.host_rate);
      for (const EndIndex end : like.ends) {
        for (const FlowRole role : both_roles) {
          expected[side_of(end, role)] = typical * link_share(side_of(end, role));
        }
      }
      std::erase_if(like.ends, [&](EndIndex end) { return link_share(side_of(end, FlowRole::sender)) < 1; });
      if (!like.ends.empty()) {
        likes.push_back(std::move(like));
      }
    }
    table_.expected = std::move(expected);
    return likes;
  }

  std::optional<Gbps> typical_rate(const LikeGpus& like, bool strictly) const {
    std::vector<double> rates;
    for (const EndIndex end : like.ends) {
      for (const FlowRole role : both_roles) {
        const Side side = side_of(end, role);
        const auto level = table_.level(side, [&](const Observation& seen) {
          return !strictly || (!seen.alone && table_.is_as_fast(seen.partner_of(side), side));
        });
        if (level && (!strictly || link_share(side) >= 1)) {
          rates.push_back(level->rate.value);
        }
      }
    }
    if (rates.empty()) {
      return std::nullopt;
    }
    return Gbps{typical_of_the_good(std::move(rates), std::max(table_.tolerance * 0.8, 2.5 * table_.noise))};
  }

  std::tuple<Gbps, double, std::string> yardstick_of(const LikeGpus& like) const {
    if (inquiry_.baseline != nullptr) {
      const LinkExpectation& expected = inquiry_.expectations[table_.ends[like.ends.front()].link];
      // Where host memory has lost as much, the cause is the links' and is reported with them.
      if (expected.model_gpu_throughput && expected.model_throughput && like.distance <= Distance::pxb) {
        return {*expected.model_gpu_throughput * std::min(1.0, like.host_rate / *expected.model_throughput),
                table_.tolerance, "the baseline"};
      }
    }
    // Through a CPU, GPUDirect is slow by design; and a virtual machine's distances are made up.
    const bool near =
        like.distance <= Distance::pxb && !inquiry_.record.node_of(table_.ends[like.ends.front()].link).virtual_machine;
    return {like.host_rate, near ? 1 - inquiry_.limits.gpu_to_host_share : 1, "host memory on the same links"};
  }

  LinkGroup place_of(std::span<const EndIndex> ends, std::optional<Scope> scope = std::nullopt) const {
    std::vector<LinkIndex> links;
    for (const EndIndex end : ends) {
      links.push_back(table_.ends[end].link);
    }
    links.erase(std::unique(links.begin(), links.end()), links.end());
    const RunRecord& record = inquiry_.record;
    const bool one_node = record.links[links.front()].node == record.links[links.back()].node;
    if (scope == Scope::rail) {
      return {Scope::rail, fmt::format("rail {}", record.links[links.front()].rail), links};
    }
    return {ends.size() == 1 ? Scope::link : one_node ? Scope::node : Scope::fabric, std::nullopt, links};
  }

  void try_places(SlowSearch& search) const {
    std::vector<std::vector<EndIndex>> rails(inquiry_.layout.rails.size());
    std::vector<std::vector<EndIndex>> nodes(inquiry_.record.nodes.size());
    for (EndIndex end = 0; end < table_.judged_ends; ++end) {
      const Link& link = inquiry_.record.links[table_.ends[end].link];
      if (inquiry_.layout.rails[link.rail].size() > 2) {
        rails[link.rail].push_back(end);
        nodes[link.node].push_back(end);
      }
    }
    for (const auto& ends : rails) {
      if (ends.size() > 2) {
        search.try_group(place_of(ends, Scope::rail), ends);
      }
    }
    for (const auto& ends : nodes) {
      if (ends.size() > 1) {
        search.try_group(place_of(ends), ends);
      }
    }
  }

  Blame blame(const Shortfall& found, std::string_view yardstick) const {
    Blame blame = blame_slow_gpu(inquiry_, table_.end_at(found.sides.front()), found.direction(), found.deficit(),
                                 found.severity());
    if (found.place.scope != Scope::link) {
      blame = blame_group(found.place, FindingCode::slow, CauseClass::unknown, found.severity());
      blame.finding.direction = found.direction();
      blame.finding.summary = fmt::format("GPU memory is {} slow on {}", percent(found.deficit()),
                                          name_group(inquiry_.record, found.place));
      blame.finding.next_step =
          "No cable is at fault. Check what these GPUs share: ACS and IOMMU settings, relaxed "
          "ordering in the adapters' firmware, and the GPU driver.";
    }
    blame.finding.evidence.insert(
        blame.finding.evidence.begin(),
        fmt::format("GPU memory reaches {} {} against {} for {}{}", to_text(found.rate), when_going(found.direction()),
                    to_text(found.expected), yardstick,
                    found.outcome == SlowOutcome::confirmed ? "; it repeats alone" : "; not confirmed by a retest"));
    add_flow_evidence(inquiry_, found.flows, blame.finding);
    return blame;
  }

  Inquiry& inquiry_;
  const LinkRates& links_;
  RateTable table_;
};

}  // namespace

std::vector<Blame> find_slow_gpus(Inquiry& inquiry, const LinkRates& links) {
  return GpuRateSearch(inquiry, links).run();
}

}  // namespace fabric_probe
