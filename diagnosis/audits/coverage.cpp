#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "record/counter_table.hpp"

namespace fabric_probe {
namespace {

std::string_view why_counter_is_blind(Absence absence) {
  switch (absence) {
    case Absence::saturated:
      return "saturated: stuck at its maximum, so it shows nothing new";
    case Absence::reset:
      return "reset during the run";
    case Absence::needs_root:
      return "unreadable without root";
    case Absence::unreadable:
      break;
  }
  return "unreadable";
}

void report_counter_gaps(const AuditView& view, Audit& audit) {
  GapFold no_counters("counters of");
  GapFold no_retries("retries of");
  GapFold blind("counter");
  for (const LinkIndex link : view.up_links) {
    const AuditedLink& audited = view.links[link];
    if (audited.start == nullptr) {
      continue;
    }
    const NodeIndex node = view.record.links[link].node;
    const CounterSet& counters = audited.start->counters;
    if (counters.empty()) {
      const std::string& reason = audited.start->no_counters_reason;
      no_counters.add(reason.empty() ? std::string_view("unreadable") : reason, node,
                      port_label(view.record.port_of(link)));
      continue;
    }
    if (std::ranges::none_of(counters, [](const CounterValue& value) { return counts_resends(*value.counter); })) {
      no_retries.add("no counter of the driver's shows them", node, port_label(view.record.port_of(link)));
    }
    for (const CounterValue& change : audited.error_changes) {
      if (change.absent) {
        blind.add(why_counter_is_blind(*change.absent), node,
                  fmt::format("{} of {}", change.counter->name, port_label(view.record.port_of(link))));
      }
    }
  }
  no_counters.report(view, audit);
  no_retries.report(view, audit);
  blind.report(view, audit);
}

void report_inventory_gaps(const AuditView& view, Audit& audit) {
  GapFold excluded("excluded port");
  GapFold without_rc("traffic through");
  GapFold warnings("part of discovery");
  for (NodeIndex node = 0; node < view.nodes.size(); ++node) {
    const NodeInventory& inventory = view.record.nodes[node];
    for (const PortInventory& port : inventory.ports) {
      if (port.use != PortUse::rail) {
        excluded.add(port.use_reason.empty() ? name_of(port.use) : port.use_reason, node, port_label(port));
      } else if (!port.supports_rc) {
        without_rc.add("the adapter has no reliable-connection (RC) transport, which the probe uses", node,
                       port_label(port));
      }
    }
    for (const std::string& warning : inventory.warnings) {
      warnings.add(warning, node);
    }
  }
  excluded.report(view, audit);
  without_rc.report(view, audit);
  warnings.report(view, audit);
}

void report_shrunk_buffers(const AuditView& view, Audit& audit) {
  std::map<std::optional<std::uint64_t>, std::vector<NodeIndex>> nodes_by_limit;
  for (NodeIndex node = 0; node < view.nodes.size(); ++node) {
    if (const NodeInventory& inventory = view.record.nodes[node]; inventory.buffers_shrunk) {
      nodes_by_limit[inventory.memlock_limit_bytes].push_back(node);
    }
  }
  for (const auto& [limit_bytes, nodes] : nodes_by_limit) {
    audit.blames.push_back(blame_nodes(
        view, nodes,
        {.code = FindingCode::memlock,
         .cause_class = CauseClass::config,
         .summary = "locked memory is capped, so the probe used smaller buffers",
         .evidence = {limit_bytes ? fmt::format("RLIMIT_MEMLOCK is {} KiB inside the rank", *limit_bytes / 1024)
                                  : "full-size buffers could not be registered"},
         .next_step = "Make memlock unlimited where ranks start (limits.conf, LimitMEMLOCK of slurmd, or IPC_LOCK in a "
                      "container): a training job needs far more than the probe."}));
  }
}

}  // namespace

void audit_coverage(const AuditView& view, Audit& audit) {
  report_shrunk_buffers(view, audit);
  report_inventory_gaps(view, audit);
  report_counter_gaps(view, audit);
}

}  // namespace fabric_probe
