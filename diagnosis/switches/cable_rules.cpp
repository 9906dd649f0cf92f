#include "diagnosis/switches/cable_rules.hpp"

#include <algorithm>
#include <map>

#include "diagnosis/optics/port_rules.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

constexpr std::string_view whole_fabric = "\n";  // no switch has this name
constexpr double full_packet_bytes = 4096;
/// Where most ports count errors, one must count this many times the usual to be named.
constexpr double damage_that_stands_out = 10;
constexpr std::size_t fewest_ports_for_a_population = 8;
/// Restarting a switch takes its links down once. A host does it again in its firmware and in its driver.
constexpr std::uint64_t flaps_that_confirm = 2;
constexpr std::uint64_t flaps_of_a_restarting_host = 3;

/// A damaged packet is judged against the packets that came. Symbols are damaged on an idle link too, so they are
/// judged against those that a full link would have carried.
std::optional<double> loss_per_packet(const PortGrowth& growth, std::optional<Gbps> rate, std::optional<Seconds> time) {
  const auto damage = growth.damage();
  const auto packets = growth.grown.received_packets;
  if (!damage) {
    return std::nullopt;
  }
  std::optional<double> loss;
  if (const auto bad = static_cast<double>(growth.grown.receive_errors.value_or(0)); packets > 0U) {
    loss = bad / (static_cast<double>(*packets) + bad);
  }
  const double room =
      rate && time ? bytes_in(*rate, *time) / full_packet_bytes : static_cast<double>(packets.value_or(0));
  return room > 0 ? std::optional(std::max(loss.value_or(0), std::min(1.0, static_cast<double>(*damage) / room)))
                  : loss;
}

std::optional<Gbps> trained_rate(const JudgedCable& judged) {
  return judged.port() != nullptr ? judged.port()->rate : std::nullopt;
}

class CableRules {
 public:
  CableRules(JudgedCables& all, const Thresholds& limits) : limits_(limits) {
    survey_damage(all);
    for (const JudgedCable& judged : all.cables) {
      if (trained_rate(judged)) {
        rates_[{whole_fabric, judged.cable.is_of_a_host()}].push_back(*trained_rate(judged));
      }
      for (const SweptEnd& end : judged.cable.ends) {
        if (end.kind == NodeKind::network_switch && trained_rate(judged)) {
          rates_[{end.where.place.switch_name, judged.cable.is_of_a_host()}].push_back(*trained_rate(judged));
        }
      }
    }
    for (auto& [kind, rates] : rates_) {
      std::ranges::sort(rates);
    }
  }

  /// The gravest, and of equals the first: a link that went down has also counted errors.
  std::optional<CableFault> worst_fault(const JudgedCable& judged) const {
    std::optional<CableFault> worst = judge_state(judged);
    if (worst) {
      return worst;
    }
    const std::optional<CableFault> flaps = judge_flaps(judged);
    for (const auto& fault :
         {flaps, flaps ? std::nullopt : judge_damage(judged), judge_rate(judged), judge_error_rates(judged),
          judge_plan(judged), flaps ? std::nullopt : judge_discards(judged), judge_old_counts(judged)}) {
      worst = fault && (!worst || fault->severity > worst->severity) ? fault : worst;
    }
    return worst;
  }

 private:
  template <typename Test>
  static std::optional<CableFault> at_either_end(CableTrouble trouble, const Test& severity_at) {
    const std::array<std::optional<Severity>, 2> severities{severity_at(0), severity_at(1)};
    const auto worst = std::max(severities[0], severities[1]);
    const auto shows = [&](std::size_t end) { return severities.at(end) >= std::min(*worst, Severity::suspect); };
    return worst ? std::optional(CableFault{trouble, *worst, {shows(0), shows(1)}}) : std::nullopt;
  }

  void survey_damage(JudgedCables& all) {
    std::vector<double> counts;
    std::vector<double> losses;
    for (const JudgedCable& judged : all.cables) {
      for (std::size_t end = 0; end < 2; ++end) {
        if (const auto damage = judged.growth.at(end).damage()) {
          counts.push_back(static_cast<double>(*damage));
          all.damaged_ports += counts.back() >= limits_.loss_events ? 1 : 0;
          losses.push_back(judged.loss.at(end).value_or(0));
        }
      }
    }
    all.counting_ports = counts.size();
    if (counts.size() >= fewest_ports_for_a_population) {
      all.usual_damage = usual_damage_ = median(std::move(counts));
      usual_loss_ = median(std::move(losses));
      all.is_damage_everywhere = usual_damage_ >= limits_.loss_events;
    }
  }

  static std::optional<CableFault> judge_state(const JudgedCable& judged) {
    const auto either = [&](const auto& holds) {
      return std::ranges::any_of(judged.cable.ends,
                                 [&](const SweptEnd& end) { return end.after != nullptr && holds(*end.after); });
    };
    if (either([](const SweptPort& port) { return port.disabled; })) {
      return CableFault{CableTrouble::disabled, Severity::suspect};
    }
    if (either([](const SweptPort& port) { return port.state == PortState::down; })) {
      // A host may simply be switched off.
      return CableFault{CableTrouble::down, judged.cable.is_of_a_host() ? Severity::suspect : Severity::fault};
    }
    if (either([](const SweptPort& port) { return port.state == PortState::init || port.state == PortState::armed; })) {
      return CableFault{CableTrouble::not_active, Severity::suspect};
    }
    return std::nullopt;
  }

  static std::optional<CableFault> judge_plan(const JudgedCable& judged) {
    return judged.cable.against_the_plan.empty()
               ? std::nullopt
               : std::optional(CableFault{CableTrouble::miscabled, Severity::suspect});
  }

  static std::optional<CableFault> judge_flaps(const JudgedCable& judged) {
    std::uint64_t downs = 0;
    std::uint64_t recoveries = 0;
    for (const PortGrowth& growth : judged.growth) {  // both ends count the same event
      downs = std::max(downs, growth.grown.link_downs.value_or(0));
      recoveries = std::max(recoveries, growth.grown.link_recoveries.value_or(0));
    }
    const std::uint64_t excused = judged.cable.is_of_a_host() ? std::min(downs, flaps_of_a_restarting_host) : 0;
    const std::uint64_t flaps = downs + recoveries - excused;
    const Severity severity = flaps >= flaps_that_confirm ? Severity::fault
                              : flaps > 0                 ? Severity::suspect
                                                          : Severity::note;
    return downs + recoveries == 0 ? std::nullopt : std::optional(CableFault{CableTrouble::flapping, severity});
  }

  std::optional<CableFault> judge_damage(const JudgedCable& judged) const {
    return at_either_end(CableTrouble::damage, [&](std::size_t end) -> std::optional<Severity> {
      const auto damage = static_cast<double>(judged.growth.at(end).damage().value_or(0));
      const std::optional<double> loss = judged.loss.at(end);
      const bool stands_out = loss && usual_loss_ > 0 ? *loss > damage_that_stands_out * usual_loss_
                                                      : damage > damage_that_stands_out * usual_damage_;
      if (damage < limits_.loss_events || !stands_out) {
        return std::nullopt;
      }
      if (loss >= limits_.loss_per_packet) {
        return Severity::fault;
      }
      return !loss || *loss / (8 * full_packet_bytes) >= limits_.symbol_ber ? Severity::suspect : Severity::note;
    });
  }

  std::optional<CableFault> judge_error_rates(const JudgedCable& judged) const {
    return at_either_end(CableTrouble::error_rate, [&](std::size_t end) {
      const SweptPort* port = judged.cable.ends.at(end).after;
      const bool is_marginal =
          port != nullptr && (port->raw_ber > rs544_highest_raw_ber || port->effective_ber > limits_.effective_ber ||
                              port->symbol_ber > limits_.symbol_ber);
      return is_marginal ? std::optional(Severity::suspect) : std::nullopt;
    });
  }

  /// A switch discards what a hung host does not take, which is no fault of the cable.
  std::optional<CableFault> judge_discards(const JudgedCable& judged) const {
    return at_either_end(CableTrouble::discards, [&](std::size_t end) -> std::optional<Severity> {
      const PortCounts& grown = judged.growth.at(end).grown;
      const auto discards = static_cast<double>(grown.transmit_discards.value_or(0));
      if (discards < std::max(limits_.loss_events,
                              limits_.loss_per_packet * static_cast<double>(grown.sent_packets.value_or(0)))) {
        return std::nullopt;
      }
      return judged.cable.is_of_a_host() ? Severity::note : Severity::suspect;
    });
  }

  std::optional<CableFault> judge_old_counts(const JudgedCable& judged) const {
    return at_either_end(CableTrouble::old_counts, [&](std::size_t end) {
      const auto damage = static_cast<double>(PortGrowth{judged.growth.at(end).undated}.damage().value_or(0));
      return damage >= limits_.loss_events ? std::optional(Severity::note) : std::nullopt;
    });
  }

  /// The upper median of the cables of the same kind at each end, and the lower of the two: an older switch among newer
  /// ones has only slow cables.
  std::optional<Gbps> rate_of_peers(const JudgedCable& judged) const {
    std::optional<Gbps> lowest;
    for (const SweptEnd& end : judged.cable.ends) {
      const auto found = rates_.find({end.where.place.switch_name, judged.cable.is_of_a_host()});
      if (found != rates_.end() && found->second.size() > 1) {
        const Gbps usual = found->second[found->second.size() / 2];
        lowest = lowest ? std::min(*lowest, usual) : usual;
      }
    }
    return lowest;
  }

  std::optional<CableFault> judge_rate(const JudgedCable& judged) const {
    const auto rate = trained_rate(judged);
    if (!rate) {
      return std::nullopt;
    }
    const auto low = [](Severity severity, Gbps due, std::string_view source) {
      return CableFault{
          .trouble = CableTrouble::low_rate, .severity = severity, .due_rate = due, .due_rate_source = source};
    };
    const SweptPort* const before = judged.cable.ends[judged.cable.ends[0].before != nullptr ? 0 : 1].before;
    const std::optional<Gbps> possible = judged.port()->possible_rate;
    const std::optional<Gbps> peers = rate_of_peers(judged);
    if (judged.cable.planned_rate > rate) {
      return low(Severity::fault, *judged.cable.planned_rate, "the map has");
    }
    if (before != nullptr && before->rate > rate) {
      return low(Severity::fault, *before->rate, "the earlier reading had");
    }
    // One switch may serve adapters of several generations.
    if (peers > rate && (possible > rate || !judged.cable.is_of_a_host())) {
      return low(possible > rate ? Severity::fault : Severity::suspect, *peers,
                 "like cables of the same switch run at");
    }
    // Cables that are all below what the ports offer may be of an older kind.
    if (possible > rate) {
      const std::vector<Gbps>& everywhere = rates_.at({whole_fabric, judged.cable.is_of_a_host()});
      const bool is_usual = peers || (everywhere.size() > 1 && everywhere[everywhere.size() / 2] <= *rate);
      return low(is_usual ? Severity::note : Severity::suspect, *possible, "both of its ports offer");
    }
    return std::nullopt;
  }

  const Thresholds& limits_;
  double usual_damage_ = 0;
  double usual_loss_ = 0;
  std::map<std::pair<std::string_view, bool>, std::vector<Gbps>> rates_;  // by switch, and whether towards hosts
};

/// Something that would have shown a fault was read, and nothing that should have been is missing.
bool was_cable_read(const JudgedCable& judged) {
  bool was_read = false;
  for (std::size_t end = 0; end < 2; ++end) {
    const SweptPort* port = judged.cable.ends.at(end).after;
    const PortGrowth& growth = judged.growth.at(end);
    if (!growth.blindness.empty() || PortGrowth{growth.undated}.damage()) {
      return false;
    }
    was_read = was_read || growth.damage() ||
               (port != nullptr && (port->rate || port->raw_ber || port->effective_ber || port->symbol_ber));
  }
  return was_read;
}

}  // namespace

LinkStatus JudgedCable::status() const {
  if (!fault || fault->severity == Severity::note) {
    return was_read ? LinkStatus::ok : LinkStatus::untested;
  }
  if (fault->trouble <= CableTrouble::not_active) {
    return LinkStatus::down;
  }
  return fault->severity == Severity::fault ? LinkStatus::degraded : LinkStatus::suspect;
}

JudgedCables judge_cables(std::vector<SweptCable> cables, const SweepPair& sweeps, const Thresholds& limits) {
  JudgedCables all;
  all.cables.reserve(cables.size());
  for (SweptCable& cable : cables) {
    JudgedCable& judged = all.cables.emplace_back(JudgedCable{std::move(cable)});
    const auto rate = trained_rate(judged) ? trained_rate(judged) : judged.cable.planned_rate;
    for (std::size_t end = 0; end < 2; ++end) {
      judged.growth.at(end) = growth_at(judged.cable.ends.at(end), sweeps);
      judged.loss.at(end) = loss_per_packet(judged.growth.at(end), rate, sweeps.interval());
    }
    judged.was_read = was_cable_read(judged);
  }
  const CableRules rules(all, limits);
  for (JudgedCable& judged : all.cables) {
    judged.fault = rules.worst_fault(judged);
  }
  return all;
}

}  // namespace fabric_probe
