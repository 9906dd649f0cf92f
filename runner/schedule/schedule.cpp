#include "runner/schedule/schedule.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "runner/schedule/packing.hpp"
#include "runner/schedule/pairings.hpp"
#include "runner/schedule/special_rounds.hpp"
#include "runner/schedule/sweep_turns.hpp"

namespace fabric_probe {
namespace {

/// Bounds the first rank's memory in a nightly run of a large cluster; later nights cover the rest.
constexpr double most_optional_flows = 2e6;
constexpr auto swept_sizes_bytes = std::to_array<std::uint32_t>({256, 4096, 65536, 1048576});

using PairingsOf = std::function<std::vector<Pairing>(std::uint32_t count, std::size_t rail)>;

class Scheduler {
 public:
  Scheduler(const RunRecord& record, const Layout& layout, Seconds flow_duration)
      : record_(record), layout_(layout), settings_(record.header.settings), flow_duration_(flow_duration) {}

  Schedule make() {
    add_both_ways(survey_rounds(FlowPurpose::survey));
    add_cable_survey();
    add_gpu_survey();
    add_bond_members();
    add_loopback();
    Schedule schedule{.required = std::exchange(rounds_, {})};
    spent_ = expected_time(schedule.required);
    if (settings_.profile == Profile::nightly) {
      add_duplex();
      add_size_sweep();
      add_incast();
      add_pairs();
    } else if (settings_.profile == Profile::soak) {
      settings_.only_links.empty() ? add_burn_in() : add_soak();
    }
    schedule.optional = std::move(rounds_);
    return schedule;
  }

  std::vector<Round> make_far() {
    constexpr std::uint64_t laps = 2;
    for (std::uint64_t lap = 1; lap <= laps; ++lap) {
      const auto far_pairing = [&](std::uint32_t count, std::size_t rail) {
        const std::vector<Pairing> all = survey_pairings(count, (settings_.seed + lap) * 1000 + rail);
        return all.empty() ? all : std::vector<Pairing>{all.back()};
      };
      add_both_ways(one_way_rounds(far_pairing, model_flow(FlowPurpose::survey)));
    }
    return std::move(rounds_);
  }

 private:
  FlowPlan model_flow(FlowPurpose purpose) const { return {.purpose = purpose, .duration = flow_duration_}; }

  static double count_flows(std::span<const Round> rounds) {
    double flows = 0;
    for (const Round& round : rounds) {
      flows += static_cast<double>(round.size());
    }
    return flows;
  }

  void add_round(Round flows) {
    if (flows.empty()) {
      return;
    }
    for (FlowPlan& flow : flows) {
      flow.flow_label = flow_label_for(settings_, rounds_made_, flow.sender.link);
    }
    ++rounds_made_;
    for (Round& turn : take_turns(record_, std::move(flows))) {
      rounds_.push_back(std::move(turn));
    }
  }

  /// One round for each pairing, with the same pairing of every rail at once.
  std::vector<Round> one_way_rounds(const PairingsOf& pairings_of, const FlowPlan& model) const {
    std::vector<Round> rounds;
    for (std::size_t rail = 0; rail < layout_.rails.size(); ++rail) {
      const std::vector<LinkIndex>& links = layout_.rails[rail];
      const std::vector<Pairing> pairings = pairings_of(static_cast<std::uint32_t>(links.size()), rail);
      rounds.resize(std::max(rounds.size(), pairings.size()));
      for (std::size_t at = 0; at < pairings.size(); ++at) {
        for (const auto& [first, second] : pairings[at]) {
          FlowPlan& flow = rounds[at].emplace_back(model);
          flow.sender.link = links[first];
          flow.receiver.link = links[second];
        }
      }
    }
    return rounds;
  }

  static Round reversed(Round flows) {
    for (FlowPlan& flow : flows) {
      std::swap(flow.sender, flow.receiver);
    }
    return flows;
  }

  void add_both_ways(const std::vector<Round>& rounds) {
    for (const Round& round : rounds) {
      add_round(round);
      add_round(reversed(round));
    }
  }

  static std::vector<Pairing> neighbours(std::uint32_t count, std::size_t /*rail*/) { return near_pairings(count); }

  std::vector<Round> survey_rounds(FlowPurpose purpose) const {
    const auto pairings = [&](std::uint32_t count, std::size_t rail) {
      return survey_pairings(count, settings_.seed * 1000 + rail);
    };
    return one_way_rounds(pairings, model_flow(purpose));
  }

  /// Moves the flows whose cables host memory cannot fill to GPU memory.
  std::vector<Round> filling_cables(std::vector<Round> rounds) const {
    for (Round& round : rounds) {
      for (FlowPlan& flow : round) {
        if (layout_.cable_gpu[flow.sender.link] && layout_.cable_gpu[flow.receiver.link]) {
          flow.sender.gpu = layout_.cable_gpu[flow.sender.link];
          flow.receiver.gpu = layout_.cable_gpu[flow.receiver.link];
        }
      }
    }
    return rounds;
  }

  /// The survey once more, for those flows.
  void add_cable_survey() {
    if (std::ranges::none_of(layout_.cable_gpu, [](const auto& gpu) { return gpu.has_value(); })) {
      return;
    }
    std::vector<Round> rounds = filling_cables(survey_rounds(FlowPurpose::survey));
    for (Round& round : rounds) {
      std::erase_if(round, [](const FlowPlan& flow) { return !flow.uses_gpu(); });
      for (const FlowPlan& flow : round) {
        surveyed_from_gpu_[flow.sender.link] = surveyed_from_gpu_[flow.receiver.link] = true;
      }
    }
    add_both_ways(rounds);
  }

  /// Neighbours suffice: the cable and switches are already tested. A link that serves several GPUs takes them in
  /// turn, and goes round again until each has been used.
  void add_gpu_survey() {
    std::vector<std::vector<GpuIndex>> gpus(record_.links.size());
    std::size_t most_gpus = 0;
    for (const auto& rail : layout_.rails) {
      for (const LinkIndex link : rail) {
        gpus[link] = usable_gpus(record_, link);
        if (surveyed_from_gpu_[link]) {
          std::erase(gpus[link], *layout_.cable_gpu[link]);
        }
        most_gpus = std::max(most_gpus, rail.size() > 1 ? gpus[link].size() : 0);
      }
    }
    const std::vector<Round> lap =
        most_gpus > 0 ? one_way_rounds(neighbours, model_flow(FlowPurpose::survey)) : std::vector<Round>{};
    std::vector<std::size_t> turns_taken(record_.links.size());
    const auto has_unused_gpu = [&](LinkIndex link) { return turns_taken[link] < gpus[link].size(); };
    for (std::size_t laps = 0; laps < most_gpus; ++laps) {
      for (Round round : lap) {
        std::erase_if(round, [&](const FlowPlan& flow) {
          return laps == 0 ? gpus[flow.sender.link].empty() && gpus[flow.receiver.link].empty()
                           : !has_unused_gpu(flow.sender.link) && !has_unused_gpu(flow.receiver.link);
        });
        for (FlowPlan& flow : round) {
          for (FlowEndpoint* end : {&flow.sender, &flow.receiver}) {
            if (const auto& own = gpus[end->link]; !own.empty()) {
              end->gpu = own[turns_taken[end->link]++ % own.size()];
            }
          }
        }
        add_both_ways({round});
      }
    }
  }

  void add_bond_members() {
    // A lone partner is met twice, so that a hash is as likely to show each member.
    const auto two_meetings = [](std::uint32_t count, std::size_t /*rail*/) {
      return count == 2 ? std::vector(2, Pairing{{0, 1}}) : near_pairings(count);
    };
    const auto is_bond = [](const PortInventory& port) { return !port.bond_members.empty(); };
    if (std::ranges::none_of(record_.nodes,
                             [&](const auto& node) { return std::ranges::any_of(node.ports, is_bond); })) {
      return;
    }
    for (const Round& round : one_way_rounds(two_meetings, model_flow(FlowPurpose::survey))) {
      for (Round& over_members : bond_member_rounds(record_, {round, reversed(round)})) {
        add_round(std::move(over_members));
      }
    }
  }

  /// For links with no partner: host memory to itself, then each GPU to and from host memory.
  void add_loopback() {
    std::vector<Round> rounds;
    for (const auto& rail : layout_.rails) {
      if (rail.size() != 1) {
        continue;
      }
      const FlowEndpoint host{rail.front()};
      std::vector<std::pair<FlowEndpoint, FlowEndpoint>> loops{{host, host}};
      for (const GpuIndex gpu : usable_gpus(record_, host.link)) {
        loops.emplace_back(FlowEndpoint{host.link, gpu}, host);
        loops.emplace_back(host, FlowEndpoint{host.link, gpu});
      }
      rounds.resize(std::max(rounds.size(), loops.size()));
      for (std::size_t at = 0; at < loops.size(); ++at) {
        FlowPlan& flow = rounds[at].emplace_back(model_flow(FlowPurpose::loopback));
        std::tie(flow.sender, flow.receiver) = loops[at];
      }
    }
    for (Round& round : rounds) {
      add_round(std::move(round));
    }
  }

  void add_duplex() {
    for (const Round& one_way : one_way_rounds(neighbours, model_flow(FlowPurpose::duplex))) {
      Round round;
      for (const FlowPlan& flow : one_way) {
        round.insert(round.end(), {flow, reversed({flow}).front()});
      }
      add_round(std::move(round));
    }
  }

  /// Once round the ring, so that every link sends once at each size.
  void add_size_sweep() {
    const auto ring = [](std::uint32_t count, std::size_t /*rail*/) {
      return count == 2 ? std::vector{Pairing{{0, 1}}, Pairing{{1, 0}}} : near_pairings(count);
    };
    for (const std::uint32_t bytes : swept_sizes_bytes) {
      FlowPlan model = model_flow(FlowPurpose::size_sweep);
      model.message_bytes = bytes;
      model.duration /= 4;
      for (Round& round : one_way_rounds(ring, model)) {
        add_round(std::move(round));
      }
    }
  }

  /// How many more times the rounds that `add_once` makes fit in the budget.
  std::uint64_t repeats_that_fit(const std::function<void()>& add_once) {
    const auto kept = static_cast<std::ptrdiff_t>(rounds_.size());
    const Seconds left = optional_rounds_budget(settings_) - spent_ - expected_time(rounds_);
    add_once();
    const std::span added(rounds_.begin() + kept, rounds_.end());
    const double repeats =
        added.empty() ? 0 : std::min(left / expected_time(added), most_optional_flows / count_flows(added));
    rounds_.erase(rounds_.begin() + kept, rounds_.end());
    return static_cast<std::uint64_t>(std::max(repeats, 0.0));
  }

  /// Twice, since only what repeats is reported. It gets at most half of the time that is left.
  void add_incast() {
    constexpr std::uint64_t laps = 2;
    const auto add_lap = [&] {
      for (Round& round : incast_rounds(record_, layout_)) {
        add_round(std::move(round));
      }
    };
    for (std::uint64_t left = repeats_that_fit(add_lap) >= 2 * laps ? laps : 0; left > 0; --left) {
      add_lap();
    }
  }

  /// The default seed counts days, so each night starts where the one before stopped.
  void add_pairs() {
    const auto add_turn = [&](std::uint64_t turn, std::uint64_t taken) {
      const auto pairing = [&](std::uint32_t count, std::size_t /*rail*/) {
        return taken < all_pairs_turns(count) ? std::vector<Pairing>{all_pairs_pairing(count, turn)}
                                              : std::vector<Pairing>{};
      };
      add_both_ways(filling_cables(one_way_rounds(pairing, model_flow(FlowPurpose::survey))));
    };
    std::uint64_t taken = 0;
    for (const std::uint64_t turn :
         turns_to_sweep(layout_, settings_.seed, repeats_that_fit([&] { add_turn(0, 0); }))) {
      add_turn(turn, taken++);
    }
  }

  /// The named links' partners meet each other in the same rounds, and so serve as the control.
  void add_soak() {
    const auto add_lap = [&] { add_both_ways(filling_cables(survey_rounds(FlowPurpose::soak))); };
    for (std::uint64_t laps = repeats_that_fit(add_lap) + 1; laps > 0; --laps) {
      add_lap();
    }
  }

  /// Every link sends and receives in turn, against new far partners in each lap so that the load sweeps the uplinks.
  /// Where the time would hold more flows than are kept, each one runs for longer.
  void add_burn_in() {
    FlowPlan model = model_flow(FlowPurpose::soak);
    std::uint64_t lap = 0;
    const auto pairings = [&](std::uint32_t count, std::size_t rail) {
      return survey_pairings(count, (settings_.seed + 1 + lap) * 1000 + rail);
    };
    const auto add_lap = [&] { add_both_ways(filling_cables(one_way_rounds(pairings, model))); };
    add_lap();
    const double flows = count_flows(rounds_);
    const double laps_in_time = flows > 0 ? (optional_rounds_budget(settings_) - spent_) / expected_time(rounds_) : 0;
    const double laps = std::min(laps_in_time, most_optional_flows / std::max(flows, 1.0));
    model.duration *= laps_in_time > laps ? laps_in_time / laps : 1;
    for (lap = 1; static_cast<double>(lap) < laps; ++lap) {
      add_lap();
    }
  }

  const RunRecord& record_;
  const Layout& layout_;
  const ProbeSettings& settings_;
  Seconds flow_duration_;
  std::vector<bool> surveyed_from_gpu_ = std::vector<bool>(record_.links.size());  // by link
  std::vector<Round> rounds_;
  std::uint64_t rounds_made_ = record_.flows.size();  // so that a survey that begins again draws new routes
  Seconds spent_{0};
};

}  // namespace

Schedule make_schedule(const RunRecord& record, const Layout& layout, Seconds survey_flow_duration) {
  return Scheduler(record, layout, survey_flow_duration).make();
}

std::vector<Round> make_far_rounds(const RunRecord& record, const Layout& layout) {
  return Scheduler(record, layout, survey_duration(record)).make_far();
}

Seconds expected_time(std::span<const Round> rounds) {
  Seconds total{0};
  for (const Round& round : rounds) {
    total += round.front().duration * 1.25 + Seconds{0.1};
  }
  return total;
}

Seconds optional_rounds_budget(const ProbeSettings& settings) {
  return settings.deadline * 0.85;
}

std::uint32_t flow_label_for(const ProbeSettings& settings, std::uint64_t round, LinkIndex sender) {
  constexpr std::uint64_t labels = 16383;
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  const std::uint64_t mixed = (((settings.seed * golden_ratio + round) * golden_ratio + sender) * golden_ratio) >> 32;
  return static_cast<std::uint32_t>(1 + mixed % (labels - static_cast<std::uint64_t>(settings.queue_pairs)));
}

}  // namespace fabric_probe
