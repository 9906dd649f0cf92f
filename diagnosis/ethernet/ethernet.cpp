#include "diagnosis/ethernet/ethernet.hpp"

#include <algorithm>

#include "diagnosis/audits/folding.hpp"
#include "diagnosis/ethernet/each_rule.hpp"
#include "diagnosis/phrases.hpp"
#include "record/flow_failure.hpp"

namespace fabric_probe {
namespace {

void report_unread_flow_control(const AuditView& view, const PortLoads& ports, Audit& audit) {
  GapFold everything("pause frames, discards and QoS settings of");
  GapFold settings("PFC and the trust mode of");
  GapFold ecn("ECN settings of");
  for (LinkIndex link = 0; link < ports.size(); ++link) {
    const PortLoad& port = ports[link];
    if (port.reading == nullptr) {
      continue;
    }
    const NodeIndex node = view.record.links[link].node;
    const std::string label = port_label(view.record.port_of(link));
    if (port.settings() == nullptr) {
      everything.add(port.reading->unread_reason, node, label);
    } else if (!port.pfc) {
      settings.add("the driver shows no DCB settings, as on a virtual function", node, label);
    } else if (!port.settings()->ecn_reacts) {
      ecn.add("only NVIDIA's own driver shows them", node, label);
    }
  }
  for (const GapFold* fold : {&everything, &settings, &ecn}) {
    fold->report(view, audit);
  }
}

/// Wrong bytes are never noise, in a flow of any kind.
void report_special_corruption(Inquiry& inquiry) {
  const std::vector<SpecialFlow>& flows = inquiry.record.special_flows;
  const auto spoiled = std::ranges::find_if(flows, [](const SpecialFlow& flow) {
    return flow.sample.failure && flow.sample.failure->cause == FailureCause::corrupt_data;
  });
  const auto says_so = [](const Blame& blame) { return blame.finding.code == FindingCode::corrupt_data; };
  if (spoiled == flows.end() || std::ranges::any_of(inquiry.blames, says_so)) {
    return;
  }
  const FlowSample& flow = spoiled->sample;
  const std::string name = name_flow(inquiry.record, flow.plan);
  inquiry.blames.push_back(
      {.finding = {.code = FindingCode::corrupt_data,
                   .scope = Scope::path,
                   .cause_class = CauseClass::hardware,
                   .severity = Severity::suspect,
                   .summary =
                       "the " + std::string(name_of(flow.plan.kind)) + " flow " + name + " delivered wrong bytes",
                   .evidence = {to_text(*flow.failure), "No plain flow did."},
                   .next_step = "Watch both links with `--profile soak`, and look for EDAC and AER lines in the kernel "
                                "logs of their hosts."},
       .affected = {flow.plan.sender.link, flow.plan.receiver.link}});
}

}  // namespace

void audit_ethernet(const AuditView& view, Audit& audit) {
  audit_bond_members(view, audit);
  if (const PortLoads ports = port_loads_of(view.record); !ports.empty()) {
    audit_qos_drift(view, ports, audit);
    audit_job_priority(view, ports, audit);
    audit_pause_storms(view, ports, audit);
    report_unread_flow_control(view, ports, audit);
  }
}

void judge_under_load(Inquiry& inquiry) {
  const PortLoads ports = port_loads_of(inquiry.record);
  judge_discards_and_pauses(inquiry, ports);
  judge_incast(inquiry, ports);
  report_special_corruption(inquiry);
}

void explain_loss_under_load(const Inquiry& inquiry, std::span<const FlowIndex> examples, Finding& finding) {
  const auto is_clean_ethernet = [&](FlowIndex index) {
    const FlowSample& flow = inquiry.flow(index);
    return inquiry.record.port_of(flow.plan.sender.link).link_layer == LinkLayer::ethernet && !met_damage(flow);
  };
  if (!std::ranges::all_of(examples, is_clean_ethernet)) {
    return;
  }
  if (is_lossy_by_design(port_loads_of(inquiry.record))) {
    finding.next_step =
        "Nothing to repair, if the fabric is meant to be lossy: the ports have no PFC, so switches drop what they "
        "cannot queue. Check that ECN is on.";
  } else {
    finding.cause_class = CauseClass::config;
  }
}

}  // namespace fabric_probe
