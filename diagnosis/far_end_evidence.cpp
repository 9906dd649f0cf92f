#include "diagnosis/far_end_evidence.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "diagnosis/audits/folding.hpp"
#include "record/far_end.hpp"
#include "record/switch_identity.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_far_ends_quoted = 4;

/// "1/13" of both "Eth1/13" and "Ethernet1/13".
std::string_view port_digits(std::string_view name) {
  const std::size_t last_letter = name.find_last_not_of("0123456789/:.");
  return last_letter == std::string_view::npos ? name : name.substr(last_letter + 1);
}

/// A number and a name cannot be compared: port 13 may well be "Ethernet48".
bool is_another_port(const SwitchPort& mapped, const SwitchPort& reported) {
  if (mapped.port && reported.port) {
    return mapped.port != reported.port;
  }
  return !mapped.port_name.empty() && !reported.port_name.empty() &&
         port_digits(mapped.port_name) != port_digits(reported.port_name);
}

/// People and switches name the same switch differently, so a name is wrong only by the company that it keeps.
std::vector<LinkIndex> contradicted_links(const RunRecord& record) {
  std::vector<LinkIndex> compared;
  std::map<std::string_view, std::map<std::string_view, int>> reported_names;  // by the map's name
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    const auto& mapped = record.links[link].switch_port;
    if (const auto& reported = record.port_of(link).neighbour; reported && mapped && names_a_port(*mapped)) {
      compared.push_back(link);
      // An Ethernet switch's id may be that of the port.
      ++reported_names[mapped->switch_name]
                      [reported->port ? reported->switch_name : identity_of(reported->switch_name).name];
    }
  }
  std::erase_if(compared, [&](LinkIndex link) {
    const SwitchPort& mapped = *record.links[link].switch_port;
    const SwitchPort& reported = *record.port_of(link).neighbour;
    const std::string_view name = identity_of(reported.switch_name).name;
    const auto& votes = reported_names.at(mapped.switch_name);
    const int own_votes = votes.at(reported.port ? reported.switch_name : name);
    const bool outvoted = std::ranges::any_of(votes, [&](const auto& vote) { return vote.second > own_votes; });
    const bool is_mapped_elsewhere = name != identity_of(mapped.switch_name).name && reported_names.contains(name);
    return !outvoted && !is_mapped_elsewhere && !is_another_port(mapped, reported);
  });
  return compared;
}

/// What a switch port counted between the two snapshots.
struct SwitchSideChanges {
  SwitchPort place;
  CounterSet errors;

  std::uint64_t damage() const { return counter_total(errors, CounterKind::physical_error); }
};

std::optional<SwitchSideChanges> switch_side_changes(const AuditedLink& link) {
  const FarEndReading* before = link.start != nullptr ? link.start->far_end.get() : nullptr;
  const FarEndReading* after = link.end != nullptr ? link.end->far_end.get() : nullptr;
  if (before == nullptr || after == nullptr || !before->place || !after->place || before->counters.empty() ||
      after->counters.empty() || before->node_guid != after->node_guid || before->place->port != after->place->port) {
    return std::nullopt;
  }
  SwitchSideChanges changes{*after->place, counter_changes(before->counters, after->counters)};
  // Any loaded port waits to transmit.
  std::erase_if(changes.errors,
                [](const CounterValue& value) { return value.counter->kind == CounterKind::congestion; });
  return changes;
}

std::string switch_side_statement(const SwitchSideChanges& changes) {
  if (changes.errors.empty()) {
    return "counted no error during the run";
  }
  std::vector<std::string> rises;
  for (const CounterValue& value : changes.errors) {
    rises.push_back(value.absent ? fmt::format("{} unknown ({})", value.counter->name, name_of(*value.absent))
                                 : fmt::format("{} +{}", value.counter->name, value.count));
  }
  return fmt::format("counted {} during the run{}", fmt::join(rises, ", "),
                     changes.damage() > 0 ? ": what the host transmits arrives damaged" : "");
}

class FarEndEvidence {
 public:
  explicit FarEndEvidence(const RunRecord& record)
      : record_(record),
        view_(record, nullptr),
        contradicted_(contradicted_links(record)),
        covered_(record.links.size()) {}

  void add_to(Blame& blame) {
    std::size_t quoted = 0;
    for (const LinkIndex link : blame.links()) {
      const auto changes = switch_side_changes(view_.links[link]);
      const bool is_damaged = changes && changes->damage() > 0;
      const bool is_one_of_few = blame.links().size() <= 2 && blame.finding.scope <= Scope::path;
      if ((is_one_of_few || is_damaged) && quoted++ < most_far_ends_quoted) {
        quote(link, changes, blame.finding);
        covered_[link] = true;
      }
      if (is_damaged && blame.culprits.size() == 1 && !blame.finding.direction) {
        const bool host_saw_damage = counter_total(view_.links[link].error_changes, CounterKind::physical_error) > 0;
        blame.finding.direction = host_saw_damage ? Direction::both : Direction::tx;
      }
    }
  }

  /// A few damaged symbols cost nothing yet, so they accuse nobody.
  void note_uncovered_damage(std::vector<Blame>& blames) const {
    Blame note{{.code = FindingCode::lossy,
                .cause_class = CauseClass::hardware,
                .direction = Direction::tx,
                .next_step = "Probe again later. If the count keeps rising, clean and reseat the cable at both ends."}};
    for (LinkIndex link = 0; link < record_.links.size(); ++link) {
      const auto changes = switch_side_changes(view_.links[link]);
      if (changes && changes->damage() > 0 && !covered_[link]) {
        if (note.culprits.size() < most_far_ends_quoted) {
          quote(link, changes, note.finding);
        }
        note.culprits.push_back(link);
      }
    }
    if (!note.culprits.empty()) {
      note.finding.summary = "the switch counted errors in what it received from " + name_some(note.culprits);
      blames.push_back(std::move(note));
    }
  }

  void note_contradictions(std::vector<Blame>& blames) const {
    if (contradicted_.empty()) {
      return;
    }
    Blame note{.finding = {.code = FindingCode::miscabled,
                           .cause_class = CauseClass::config,
                           .summary = "the fabric map and the port itself disagree on the far end of " +
                                      name_some(contradicted_),
                           .next_step = "If the map is the plan, move the cable; if it is old, take a new one."},
               .culprits = contradicted_};
    for (const LinkIndex link : std::span(contradicted_).first(std::min(contradicted_.size(), most_far_ends_quoted))) {
      note.finding.evidence.push_back(contradiction_of(link));
    }
    blames.push_back(std::move(note));
  }

  void report_unasked(std::vector<Gap>& gaps) const {
    GapFold places("switch port of");
    GapFold counters("switch-side counters of");
    for (const LinkIndex link : view_.up_links) {
      const AuditedLink& seen = view_.links[link];
      const auto failed = [](const PortSnapshot* port) {
        return port != nullptr && port->far_end && !port->far_end->unread_reason.empty();
      };
      const PortSnapshot* failure = failed(seen.start) ? seen.start : seen.end;
      const PortInventory& port = record_.port_of(link);
      const auto& far_end = record_.links[link].switch_port;
      const bool is_placed = far_end && names_a_port(*far_end);
      if (failed(failure) && (!is_placed || port.link_layer == LinkLayer::infiniband)) {
        (is_placed ? counters : places)
            .add(failure->far_end->unread_reason + (is_placed ? "" : "; --fabric-map can name it"),
                 record_.links[link].node, port_label(port));
      }
    }
    Audit audit;
    places.report(view_, audit);
    counters.report(view_, audit);
    gaps.insert(gaps.end(), audit.gaps.begin(), audit.gaps.end());
  }

 private:
  std::string name_some(std::span<const LinkIndex> links) const {
    std::vector<std::string> ids;
    std::ranges::transform(links, std::back_inserter(ids), [&](LinkIndex link) { return record_.link_id(link); });
    return list_some(ids);
  }

  std::string contradiction_of(LinkIndex link) const {
    return fmt::format("{} reports {} at its far end, where the map has {}.", record_.link_id(link),
                       to_text(*record_.port_of(link).neighbour), to_text(*record_.links[link].switch_port));
  }

  void quote(LinkIndex link, const std::optional<SwitchSideChanges>& changes, Finding& finding) const {
    const auto& far_end = record_.links[link].switch_port;
    const bool is_contradicted = std::ranges::binary_search(contradicted_, link);
    const bool is_placed = far_end && names_a_port(*far_end) && !is_contradicted;
    if (is_contradicted) {
      finding.evidence.push_back(contradiction_of(link));
    }
    const auto names_it = [&](const std::string& line) { return line.find(to_text(*far_end)) != std::string::npos; };
    if (changes) {
      finding.evidence.push_back(fmt::format("The far end of {}, {}, {}.", record_.link_id(link),
                                             to_text(is_placed ? *far_end : changes->place),
                                             switch_side_statement(*changes)));
    } else if (is_placed && std::ranges::none_of(finding.evidence, names_it)) {
      finding.evidence.push_back(fmt::format("The far end of {} is {}.", record_.link_id(link), to_text(*far_end)));
    }
  }

  const RunRecord& record_;
  AuditView view_;
  std::vector<LinkIndex> contradicted_;  // in order
  std::vector<bool> covered_;            // by link: a finding quotes its far end
};

bool has_far_end_reading(const TakenSnapshot& taken) {
  return std::ranges::any_of(taken.snapshot.ports, [](const PortSnapshot& port) { return port.far_end != nullptr; });
}

}  // namespace

std::vector<bool> links_with_sure_far_end(const RunRecord& record) {
  // A map without ports is one of single cables only if it tells some node's apart.
  const auto on_two_leaves = [](const Link& a, const Link& b) {
    return a.node == b.node && a.switch_port && b.switch_port && !names_a_port(*a.switch_port) &&
           !names_a_port(*b.switch_port) && a.switch_port->switch_name != b.switch_port->switch_name;
  };
  const bool leaves_are_of_cables = std::ranges::adjacent_find(record.links, on_two_leaves) != record.links.end();
  std::vector<bool> sure(record.links.size());
  for (LinkIndex link = 0; link < sure.size(); ++link) {
    const auto& far_end = record.links[link].switch_port;
    sure[link] = far_end && (leaves_are_of_cables || names_a_port(*far_end));
  }
  for (const LinkIndex link : contradicted_links(record)) {
    sure[link] = false;
  }
  return sure;
}

void add_far_end_evidence(const RunRecord& record, std::vector<Blame>& blames, std::vector<Gap>& gaps) {
  if (blames.empty() && std::ranges::none_of(record.snapshots, has_far_end_reading)) {
    return;
  }
  FarEndEvidence far_ends(record);
  for (Blame& blame : blames) {
    if (may_be_the_cable(blame.finding)) {
      far_ends.add_to(blame);
    }
  }
  far_ends.note_uncovered_damage(blames);
  far_ends.note_contradictions(blames);
  far_ends.report_unasked(gaps);
}

}  // namespace fabric_probe
