#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "diagnosis/far_end_evidence.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

enum class ExpectedUpBy { nothing, this_run, baseline, peer_nodes, fabric_map, config };

class DownPortAudit {
 public:
  explicit DownPortAudit(const AuditView& view)
      : view_(view), record_(view.record), positions_(view.position_count()), expected_(view.links.size()) {
    for (LinkIndex link = 0; link < view.links.size(); ++link) {
      Position& position = positions_[view.position_of(link)];
      ++position.ports;
      position.active += record_.port_of(link).state == PortState::active ? 1 : 0;
    }
    for (const AuditedNode& node : view.nodes) {
      find_expectations(node);
    }
  }

  void report(Audit& audit) const {
    std::vector<LinkIndex> judged;
    std::vector<LinkIndex> no_signal;
    std::vector<LinkIndex> unmanaged;
    std::vector<LinkIndex> unmanaged_spares;
    std::vector<LinkIndex> unused;
    for (LinkIndex link = 0; link < view_.links.size(); ++link) {
      const bool expected = expected_[link] != ExpectedUpBy::nothing;
      if (is_down(link) && state_of(link) == PortState::down) {
        (expected ? no_signal : unused).push_back(link);
      } else if (is_down(link)) {
        (expected ? unmanaged : unmanaged_spares).push_back(link);  // its signal shows that somebody cabled it
      }
      if (unused.empty() || unused.back() != link) {
        judged.push_back(link);
      }
    }
    const auto describe = [this](LinkIndex link) { return symptom_of(link); };
    report_symptom(view_, no_signal, judged,
                   {FindingCode::down, CauseClass::hardware, Severity::fault, SymptomSite::cable, "are down",
                    "Check that the switch port is enabled, then reseat the cable at both ends; if the port stays "
                    "down, swap the cable.",
                    "Check the switch's power, ports and log. The hosts need no work.", describe},
                   audit);
    for (const auto& [links, severity] :
         {std::pair(&unmanaged, Severity::fault), {&unmanaged_spares, Severity::suspect}}) {
      report_symptom(
          view_, *links, judged,
          {FindingCode::down, CauseClass::config, severity, SymptomSite::cable,
           "have a signal, but no subnet manager has brought them up",
           "The cable works. Check that a subnet manager runs (sminfo), and what its log says of this port.",
           "The cables work. Check that a subnet manager runs (sminfo) and reaches these switches.", describe},
          audit);
    }
    note_unused(unused, audit);
  }

 private:
  struct Position {
    std::size_t ports = 0;
    std::size_t active = 0;
  };

  bool is_down(LinkIndex link) const { return !view_.links[link].up && state_of(link) != PortState::unknown; }

  PortState state_of(LinkIndex link) const {
    const PortState discovered = record_.port_of(link).state;
    const PortSnapshot* end = view_.links[link].end;
    return discovered == PortState::active && end != nullptr ? end->state : discovered;
  }

  ExpectedUpBy own_expectation(LinkIndex link) const {
    if (record_.port_of(link).state == PortState::active) {
      return ExpectedUpBy::this_run;
    }
    if (view_.links[link].approved != nullptr) {
      return ExpectedUpBy::baseline;
    }
    if (const Position& position = positions_[view_.position_of(link)]; 2 * position.active >= position.ports) {
      return ExpectedUpBy::peer_nodes;
    }
    // A dead leaf may take most of a rail with it, or all; the map then still shows that its ports are cabled.
    return has_sure_far_end_[link] ? ExpectedUpBy::fabric_map : ExpectedUpBy::nothing;
  }

  void find_expectations(const AuditedNode& node) {
    int accounted_for = 0;
    for (const LinkIndex link : node.links) {
      expected_[link] = own_expectation(link);
      accounted_for += expected_[link] != ExpectedUpBy::nothing ? 1 : 0;
    }
    if (accounted_for < record_.header.thresholds.expected_ports.value_or(0)) {
      for (const LinkIndex link : node.links) {
        expected_[link] = expected_[link] == ExpectedUpBy::nothing ? ExpectedUpBy::config : expected_[link];
      }
    }
  }

  std::string why_expected(LinkIndex link) const {
    const Position& position = positions_[view_.position_of(link)];
    switch (expected_[link]) {
      case ExpectedUpBy::nothing:
        return "it is cabled, though nothing else says that it should be active";
      case ExpectedUpBy::this_run:
        return "it was active when the run began";
      case ExpectedUpBy::baseline:
        return "it is up in the baseline";
      case ExpectedUpBy::fabric_map:
        return "the fabric map shows it cabled";
      case ExpectedUpBy::config:
        return fmt::format("each node is configured to have {} active",
                           count_of(static_cast<std::size_t>(*record_.header.thresholds.expected_ports), "port"));
      default:
        return fmt::format("the same port is active on {} of {} peer nodes", position.active, position.ports);
    }
  }

  LinkSymptom symptom_of(LinkIndex link) const {
    const PortInventory& port = record_.port_of(link);
    const bool went_down = expected_[link] == ExpectedUpBy::this_run;
    LinkSymptom symptom;
    if (state_of(link) == PortState::down) {
      symptom.statement = went_down ? "went down during the run" : "is down";
    } else {
      symptom.statement = "has a signal, but no subnet manager has brought it up";
    }
    if (const auto gpus = view_.gpus_of(link); !gpus.empty()) {
      symptom.statement += fmt::format(", which leaves GPU {} without its nearest adapter", list_some(gpus));
    }
    symptom.evidence.push_back(fmt::format("port state: {}", name_of(state_of(link))));
    if (!went_down && !port.physical_state.empty()) {
      symptom.evidence.back() += fmt::format("; physical state: {}", port.physical_state);
    }
    symptom.evidence.push_back(why_expected(link));
    if (has_sure_far_end_[link]) {
      symptom.evidence.push_back("its cable goes to " + to_text(*record_.links[link].switch_port));
    }
    return symptom;
  }

  void note_unused(const std::vector<LinkIndex>& unused, Audit& audit) const {
    if (unused.empty()) {
      return;
    }
    std::map<std::size_t, std::vector<LinkIndex>> by_position;
    for (const LinkIndex link : unused) {
      by_position[view_.position_of(link)].push_back(link);
    }
    Finding finding{.code = FindingCode::down, .scope = Scope::fabric, .cause_class = CauseClass::config};
    finding.summary = fmt::format("{} not active, and nothing expects {} to be",
                                  count_of(unused.size(), "port") + (unused.size() == 1 ? " is" : " are"),
                                  unused.size() == 1 ? "it" : "them");
    for (const auto& [position, links] : by_position) {
      finding.evidence.push_back(fmt::format("rail {} ({}) is down on {} of {} peer nodes",
                                             record_.links[links.front()].position_rail, record_.link_id(links.front()),
                                             links.size(), positions_[position].ports));
    }
    finding.next_step =
        "Nothing, if these ports are unused on purpose. If they should be up, set expect-ports in the config file, "
        "or approve a baseline while they are.";
    audit.blames.push_back({.finding = std::move(finding)});
  }

  const AuditView& view_;
  const RunRecord& record_;
  std::vector<bool> has_sure_far_end_ = links_with_sure_far_end(record_);
  std::vector<Position> positions_;
  std::vector<ExpectedUpBy> expected_;  // by link
};

}  // namespace

void audit_down_ports(const AuditView& view, Audit& audit) {
  if (view.up_links.size() < view.links.size()) {
    DownPortAudit(view).report(audit);
  }
}

}  // namespace fabric_probe
