#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "record/hca_filter.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

const std::string* nccl_setting(const NodeInventory& node, const std::string& name) {
  const auto found = node.nccl_settings.find(name);
  return found == node.nccl_settings.end() ? nullptr : &found->second;
}

/// A value of NCCL_IB_HCA as NCCL reads it, and as its writer probably meant it.
class HcaSelection {
 public:
  explicit HcaSelection(std::string_view text)
      : excludes_(text.starts_with('^')), filter_(text), whole_names_(with_whole_names(text)) {}

  bool selects(const PortInventory& port) const { return filter_.selects(port.device, port.number); }

  /// The device whose name was written in full and also caught this port, as mlx5_1 catches mlx5_10.
  const PortInventory* caught_by(const NodeInventory& node, const PortInventory& port) const {
    if (selects(port) == whole_names_.selects(port.device, port.number)) {
      return nullptr;
    }
    const auto found = std::ranges::find_if(node.ports, [&](const PortInventory& named) {
      return port.device.size() > named.device.size() && port.device.starts_with(named.device) &&
             whole_names_.selects(named.device, named.number) != excludes_;
    });
    return found == node.ports.end() ? nullptr : &*found;
  }

  bool means(const NodeInventory& node, const PortInventory& port) const {
    return selects(port) != (caught_by(node, port) != nullptr);
  }

 private:
  static std::string with_whole_names(std::string_view text) {
    std::string exact(text);
    const std::size_t list_start = text.starts_with('^') ? 1 : 0;
    return text.substr(list_start).starts_with('=') ? exact : exact.insert(list_start, "=");
  }

  bool excludes_;
  HcaFilter filter_;
  HcaFilter whole_names_;
};

struct HcaMistake {
  Severity severity = Severity::suspect;
  std::string value;
  std::vector<std::string> problems;
  std::string corrected;

  friend auto operator<=>(const HcaMistake&, const HcaMistake&) = default;
};

class HcaSelectionAudit {
 public:
  explicit HcaSelectionAudit(const AuditView& view)
      : view_(view), record_(view.record), selection_of_(view.nodes.size()), positions_(view.position_count()) {
    for (NodeIndex node = 0; node < view.nodes.size(); ++node) {
      if (const std::string* value = nccl_setting(record_.nodes[node], "NCCL_IB_HCA")) {
        selection_of_[node] = &selections_.try_emplace(*value, *value).first->second;
      }
    }
  }

  void run(Audit& audit) {
    if (selections_.empty()) {
      return;
    }
    for (const LinkIndex link : view_.up_links) {
      const HcaSelection* selection = selection_of_[record_.links[link].node];
      Position& position = positions_[view_.position_of(link)];
      ++position.ports;
      position.meant += selection == nullptr || selection->means(record_.node_of(link), record_.port_of(link)) ? 1 : 0;
    }
    std::map<HcaMistake, std::vector<NodeIndex>> mistakes;
    for (NodeIndex node = 0; node < view_.nodes.size(); ++node) {
      if (HcaMistake mistake = judge(node); !mistake.problems.empty()) {
        mistakes[std::move(mistake)].push_back(node);
      }
    }
    for (const auto& [mistake, nodes] : mistakes) {
      Finding finding{
          .code = FindingCode::nccl_hca_mismatch,
          .cause_class = CauseClass::config,
          .severity = mistake.severity,
          .summary = "NCCL_IB_HCA " + mistake.problems.front(),
          .evidence = {mistake.value},
          .next_step = fmt::format("Set NCCL_IB_HCA=\"{}\" on {}.", mistake.corrected, name_nodes(view_, nodes))};
      for (const std::string& problem : mistake.problems) {
        finding.evidence.push_back("it " + problem);
      }
      audit.blames.push_back(blame_nodes(view_, nodes, std::move(finding)));
    }
  }

 private:
  struct Position {
    std::size_t ports = 0;
    std::size_t meant = 0;
  };

  bool selects(NodeIndex node, const PortInventory& port) const {
    return selection_of_[node] == nullptr || selection_of_[node]->selects(port);
  }

  bool is_usually_selected(LinkIndex link) const {
    const Position& position = positions_[view_.position_of(link)];
    return 2 * position.meant >= position.ports;
  }

  void judge_rails(NodeIndex node, HcaMistake& mistake) const {
    const NodeInventory& inventory = record_.nodes[node];
    const HcaSelection* selection = selection_of_[node];
    bool selects_all = true;
    std::vector<std::string> by_prefix;
    for (const LinkIndex link : view_.nodes[node].links) {
      const PortInventory& port = record_.port_of(link);
      const bool is_selected = selects(node, port);
      selects_all = selects_all && (is_selected || !view_.links[link].up);
      if (!view_.links[link].up || is_selected == is_usually_selected(link)) {
        continue;
      }
      const char* verb = is_selected ? "selects" : "leaves out";
      if (const PortInventory* named = selection != nullptr ? selection->caught_by(inventory, port) : nullptr) {
        by_prefix.push_back(fmt::format("{} {} by the prefix {}", verb, port.device, named->device));
      } else {
        mistake.severity = Severity::fault;
        mistake.problems.push_back(fmt::format("{} rail {} ({}), unlike other nodes", verb,
                                               record_.links[link].position_rail, port_label(port)));
      }
    }
    if (!selects_all) {  // a prefix that only completes the set of rails does no harm
      mistake.problems.insert(mistake.problems.end(), by_prefix.begin(), by_prefix.end());
    }
  }

  /// Without the setting NCCL picks adapters by distance, which is not ours to second-guess.
  void judge_other_ports(NodeIndex node, HcaMistake& mistake) const {
    const NodeInventory& inventory = record_.nodes[node];
    const HcaSelection& selection = *selection_of_[node];
    bool selects_any = false;
    for (const PortInventory& port : inventory.ports) {
      if (!selection.selects(port) || port.use == PortUse::unusable) {
        continue;
      }
      selects_any = true;
      if (port.state == PortState::active &&
          (port.use == PortUse::storage_or_management || port.use == PortUse::nvswitch)) {
        const PortInventory* named = selection.caught_by(inventory, port);
        mistake.problems.push_back(fmt::format("selects {}{}, which is not a rail: {}", port_label(port),
                                               named != nullptr ? " by the prefix " + named->device : "",
                                               port.use_reason));
      }
    }
    if (!selects_any) {
      mistake.severity = Severity::fault;
      mistake.problems = {"selects no port, so NCCL would fall back to TCP"};
    }
  }

  std::string corrected_value(NodeIndex node) const {
    std::vector<std::string> usual;
    std::vector<std::string> all;
    for (const LinkIndex link : view_.nodes[node].links) {
      if (view_.links[link].up) {
        all.push_back(port_label(record_.port_of(link)));
        if (is_usually_selected(link)) {
          usual.push_back(all.back());
        }
      }
    }
    return fmt::format("={}", fmt::join(usual.empty() ? all : usual, ","));
  }

  HcaMistake judge(NodeIndex node) const {
    HcaMistake mistake;
    if (std::ranges::none_of(view_.nodes[node].links, [&](LinkIndex link) { return view_.links[link].up; })) {
      return mistake;
    }
    judge_rails(node, mistake);
    if (selection_of_[node] != nullptr) {
      judge_other_ports(node, mistake);
    }
    if (!mistake.problems.empty()) {
      const std::string* value = nccl_setting(record_.nodes[node], "NCCL_IB_HCA");
      mistake.value = value != nullptr ? fmt::format("NCCL_IB_HCA is \"{}\"", *value) : "NCCL_IB_HCA is not set";
      mistake.corrected = corrected_value(node);
    }
    return mistake;
  }

  const AuditView& view_;
  const RunRecord& record_;
  std::map<std::string_view, HcaSelection> selections_;
  std::vector<const HcaSelection*> selection_of_;  // by node; null where it is not set
  std::vector<Position> positions_;
};

void audit_nccl_timeout(const AuditView& view, Audit& audit) {
  constexpr std::uint64_t default_timeout = 20;
  constexpr std::uint64_t most_retries = 7;  // the default, and all that the field holds
  constexpr std::uint64_t longest_timeout = 31;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::vector<NodeIndex>> nodes_by_setting;
  for (NodeIndex node = 0; node < view.nodes.size(); ++node) {
    const std::string* timeout = nccl_setting(view.record.nodes[node], "NCCL_IB_TIMEOUT");
    const std::string* retries = nccl_setting(view.record.nodes[node], "NCCL_IB_RETRY_CNT");
    if (timeout != nullptr) {
      const std::uint64_t count = parse_unsigned(retries != nullptr ? *retries : "").value_or(most_retries);
      nodes_by_setting[{parse_unsigned(*timeout).value_or(default_timeout), std::min(count, most_retries)}].push_back(
          node);
    }
  }
  for (const auto& [setting, nodes] : nodes_by_setting) {
    const auto [timeout, retries] = setting;
    const bool is_endless = timeout == 0 || timeout > longest_timeout;
    const Seconds one_wait{is_endless ? 0 : std::ldexp(4.096e-6, static_cast<int>(timeout))};
    const Seconds silence = one_wait * static_cast<double>(std::max<std::uint64_t>(retries, 1));
    if (!is_endless && silence.count() < view.record.header.thresholds.nccl_silence_s) {
      continue;
    }
    audit.blames.push_back(blame_nodes(
        view, nodes,
        {.code = FindingCode::nccl_long_timeout,
         .cause_class = CauseClass::config,
         .summary = fmt::format("NCCL_IB_TIMEOUT={} hides a dead path {}", timeout,
                                is_endless ? "for ever" : fmt::format("for {:.0f} s", silence.count())),
         .evidence = {is_endless ? "0, and 32 or more, turn the time-out off"
                                 : fmt::format("4.096 us x 2^{} is {:.1f} s a try, with {} retries", timeout,
                                               one_wait.count(), retries),
                      "the probe used its own short time-out"},
         .next_step =
             "Lower NCCL_IB_TIMEOUT, unless the fabric needs the wait: the default, 20, fails after about 30 s."}));
  }
}

}  // namespace

void audit_nccl_settings(const AuditView& view, Audit& audit) {
  HcaSelectionAudit(view).run(audit);
  audit_nccl_timeout(view, audit);
}

}  // namespace fabric_probe
