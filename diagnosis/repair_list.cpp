#include "diagnosis/repair_list.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "diagnosis/check_command.hpp"
#include "record/far_end.hpp"
#include "record/link_evidence.hpp"
#include "record/part_lookup.hpp"
#include "record/switch_identity.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

bool calls_for_repair(const Finding& finding) {
  return finding.severity == Severity::fault && finding.cause_class != CauseClass::congestion;
}

RepairKind repair_kind_of(const Finding& finding) {
  const FaultSite site = info_of(finding.code).site;
  const bool is_setting = finding.cause_class == CauseClass::config || finding.cause_class == CauseClass::software;
  if (is_setting && finding.code != FindingCode::miscabled) {
    return RepairKind::settings;
  }
  if (finding.code == FindingCode::missing_device) {
    return RepairKind::missing_device;
  }
  switch (finding.scope) {
    case Scope::link:
      return site == FaultSite::cable  ? RepairKind::cable
             : site == FaultSite::pcie ? RepairKind::pcie
                                       : RepairKind::adapter;
    case Scope::gpu_path:
      return RepairKind::gpu_path;
    case Scope::node:
      return site == FaultSite::pcie                  ? RepairKind::pcie
             : finding.code == FindingCode::miscabled ? RepairKind::cable
                                                      : RepairKind::node;
    case Scope::path:
      return RepairKind::path;
    case Scope::network_switch:
      return RepairKind::network_switch;
    case Scope::switch_link:
      return RepairKind::switch_link;
    default:
      return RepairKind::fabric;
  }
}

std::string repair_part_of(const Finding& finding) {
  const auto joined = [](const std::vector<std::string>& names, std::string_view separator) {
    return fmt::format("{}", fmt::join(names, separator));
  };
  if (!finding.candidates.empty()) {
    return joined(finding.candidates, " or ");
  }
  if (finding.part && finding.scope != Scope::link) {
    return finding.hosts.size() == 1 ? finding.hosts.front() + ":" + *finding.part : *finding.part;
  }
  if (finding.links.empty() && finding.hosts.empty()) {
    return finding.scope == Scope::fabric ? "whole fabric" : fmt::format("unnamed {}", name_of(finding.scope));
  }
  return joined(finding.links.empty() ? finding.hosts : finding.links, " ");
}

class RepairLister {
 public:
  RepairLister(const RunResult& result, const RunRecord* record, const std::string& saved_run)
      : result_(result),
        record_(record != nullptr && record->links.size() == result.links.size() ? record : nullptr),
        checks_(result, record_, saved_run) {}

  void fill_in(RepairItem& item) const {
    const Finding& first = *item.findings.front();
    item.labels = first.labels;
    if (first.ends.size() == 2) {
      item.one_end = to_text(first.ends[0]);
      item.other_end = to_text(first.ends[1]);
    } else if (first.links.size() == 1) {
      add_link(item, first.links.front());
    } else if (first.scope == Scope::path && first.links.size() == 2) {
      item.one_end = first.links[0];
      item.other_end = first.links[1];
    } else if (first.hosts.size() == 1) {
      add_host(item, first.hosts.front());
    }
    if (item.kind == RepairKind::pcie || item.kind == RepairKind::gpu_path) {  // the cable is not the cause
      item.other_end.clear();
      item.cable_serial.clear();
    }
    if (const PortDossier* const dossier =
            record_ != nullptr && first.hosts.size() == 1 ? dossier_of_host(*record_, first.hosts.front()) : nullptr) {
      item.chassis_serial = dossier->chassis_serial;
    }
    // The check that shows a flap shows the other faults too.
    const auto flap = std::ranges::find(item.findings, FindingCode::flapping, &Finding::code);
    item.check = checks_.of_finding(flap == item.findings.end() ? first : **flap);
  }

 private:
  void add_link(RepairItem& item, const std::string& id) const {
    item.one_end = id;
    const LinkResult* const link = checks_.link_named(id);
    if (link == nullptr) {
      return;
    }
    item.other_end = link->switch_port.value_or("");
    if (result_.module && !result_.module->ports.empty()) {
      const auto port = std::ranges::find(result_.module->ports, id, &SavedPort::name);
      item.cable_serial =
          port != result_.module->ports.end() && port->reading.module ? port->reading.module->serial : "";
    }
    if (record_ == nullptr) {
      return;
    }
    const auto index = static_cast<LinkIndex>(link - result_.links.data());
    if (const ModuleReading* const module = saved_module(*record_, index)) {
      item.cable_serial = module->serial;
    }
    const PortSnapshot* const port = saved_port_snapshot(*record_, index, Moment::end);
    if (port != nullptr && port->dossier) {
      item.adapter_serial = port->dossier->product.serial;
    }
    // The technician goes to where the cable is, which an old map may not say.
    if (port != nullptr && port->far_end && port->far_end->place) {
      item.other_end = to_text(without_id(*port->far_end->place));
    }
  }

  /// A host stands in the rack that its cables name.
  void add_host(RepairItem& item, const std::string& host) const {
    item.one_end = host;
    for (LinkIndex link = 0; record_ != nullptr && link < record_->links.size() && item.labels.empty(); ++link) {
      if (record_->node_of(link).host == host) {
        std::ranges::copy_if(record_->links[link].labels, std::back_inserter(item.labels),
                             [](const PlanLabel& label) { return to_lower(label.name) == "rack"; });
      }
    }
  }

  const RunResult& result_;
  const RunRecord* record_;
  CheckCommands checks_;
};

}  // namespace

std::vector<RepairItem> list_repairs(const RunResult& result, const RunRecord* record, const std::string& saved_run) {
  std::vector<RepairItem> items;
  std::map<std::pair<RepairKind, std::string>, std::size_t> listed;
  for (const Finding& finding : result.findings) {
    if (!calls_for_repair(finding)) {
      continue;
    }
    RepairItem item{.kind = repair_kind_of(finding), .part = repair_part_of(finding)};
    const bool is_named = finding.part || !finding.links.empty() || !finding.hosts.empty();
    const auto [entry, is_new] = listed.try_emplace({item.kind, item.part}, items.size());
    if (is_new || !is_named) {
      item.findings.push_back(&finding);
      items.push_back(std::move(item));
    } else {
      items[entry->second].findings.push_back(&finding);
    }
  }
  if (!items.empty()) {
    const RepairLister lister(result, record, saved_run);
    std::ranges::for_each(items, [&](RepairItem& item) { lister.fill_in(item); });
  }
  return items;
}

TrialPlan trials_for(const Finding& finding) {
  if (finding.code == FindingCode::missing_device) {
    return {
        "If a power cycle and reseating do not bring it back, put the card in another slot. If it is still missing, "
        "the card is faulty; if it appears, the slot or its riser is.",
        {"Power-cycled the node", "Reseated the card", "Swapped the slot", "Swapped the card"}};
  }
  if (finding.scope == Scope::network_switch) {
    return {
        "If a restart and a check of its power and cooling do not cure it, move one affected cable to another switch. "
        "If that link is then good, this switch is faulty; if not, its cables or their other ends are.",
        {"Checked power, cooling", "Restarted the switch", "Moved a cable away"}};
  }
  if (finding.scope == Scope::switch_link) {
    return {
        "If cleaning and reseating do not cure it, swap the cable and its modules. If that cures it, they are faulty. "
        "If not, move each end to a spare port in turn: the port whose change cures it is faulty.",
        {"Cleaned both ends", "Reseated both ends", "Swapped the cable", "Swapped the first port",
         "Swapped the other port"}};
  }
  if (info_of(finding.code).site == FaultSite::pcie) {
    return {
        "If reseating does not cure it, put the adapter in another slot. If the fault moves with it, the adapter is "
        "faulty; if not, the slot or its riser is.",
        {"Cleaned the slot", "Reseated the adapter", "Swapped the slot", "Swapped the adapter"}};
  }
  return {
      "If cleaning and reseating do not cure it, swap the cable and its modules. If that cures it, they are faulty. If "
      "not, move the cable to another switch port: a cure blames the old port, and no cure the adapter.",
      {"Cleaned both ends", "Reseated both ends", "Swapped the cable", "Swapped the switch port"}};
}

}  // namespace fabric_probe
