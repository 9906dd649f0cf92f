#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "record/ceiling.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

enum class HopTrouble {
  downgraded,
  downgraded_at_rest,
  downgraded_harmlessly,
  few_corrected_errors,
  corrected_errors,
  uncorrected_errors
};
constexpr std::size_t hop_trouble_count = 6;

/// A hop with what the run saw of it.
struct SeenHop {
  const PcieHop* hop = nullptr;
  const GpuInventory* gpu = nullptr;  // where it is on a GPU's path and no adapter's
  std::optional<PcieLink> under_load;
  std::optional<AerCounts> new_errors;

  std::optional<PcieLink> link() const { return under_load ? under_load : hop->current; }
};

bool crosses_hop(const std::vector<PcieHop>& path, const PcieHop& hop) {
  return std::ranges::find(path, hop.lower, &PcieHop::lower) != path.end();
}

const HopSample* hop_sample(const NodeSnapshot* snapshot, const PcieHop& hop) {
  if (snapshot == nullptr) {
    return nullptr;
  }
  const auto found = std::ranges::find(snapshot->hops, hop.lower, &HopSample::lower);
  return found == snapshot->hops.end() ? nullptr : &*found;
}

SeenHop see_hop(const AuditedNode& node, const PcieHop& hop, const GpuInventory* gpu) {
  SeenHop seen{&hop, gpu};
  const HopSample* end = hop_sample(node.end, hop);
  if (end == nullptr) {
    return seen;
  }
  seen.under_load = end->under_load;
  if (end->aer) {
    const auto rise = [](std::uint64_t before, std::uint64_t after) { return after > before ? after - before : 0; };
    const AerCounts& now = *end->aer;
    if (now.correctable == 0 && now.nonfatal == 0 && now.fatal == 0) {
      seen.new_errors = now;
    } else if (const HopSample* start = hop_sample(node.start, hop); start != nullptr && start->aer) {
      seen.new_errors = {rise(start->aer->correctable, now.correctable), rise(start->aer->nonfatal, now.nonfatal),
                         rise(start->aer->fatal, now.fatal)};
    }
  }
  return seen;
}

bool is_below(const PcieLink& link, const PcieLink& capable) {
  return link.gigatransfers_per_s < capable.gigatransfers_per_s || link.lanes < capable.lanes;
}

std::string hop_name(const PcieHop& hop) {
  return hop.upper ? fmt::format("{} to {}", to_text(hop.lower), to_text(*hop.upper)) : to_text(hop.lower);
}

LinkSymptom describe_hop(HopTrouble trouble, const SeenHop& seen) {
  const PcieHop& hop = *seen.hop;
  const std::string subject =
      seen.gpu != nullptr ? fmt::format("serves GPU {}, whose PCIe hop {}", to_text(seen.gpu->pci), hop_name(hop))
                          : fmt::format("is behind PCIe hop {}, which", hop_name(hop));
  LinkSymptom symptom{.part = to_text(hop.lower)};
  if (trouble >= HopTrouble::few_corrected_errors) {
    const AerCounts& errors = *seen.new_errors;
    const bool corrected = trouble != HopTrouble::uncorrected_errors;
    symptom.statement = fmt::format("{} logged {} during the run", subject,
                                    corrected ? count_of(errors.correctable, "corrected error")
                                              : count_of(errors.nonfatal + errors.fatal, "uncorrected error"));
    symptom.evidence = {fmt::format("new AER errors at the two ends: {} correctable, {} non-fatal, {} fatal",
                                    errors.correctable, errors.nonfatal, errors.fatal)};
    return symptom;
  }
  const PcieLink capable = *capable_link(hop);
  symptom.statement =
      fmt::format("{} runs at {} though both ends can do {}", subject, to_text(*seen.link()), to_text(capable));
  symptom.evidence = {seen.under_load ? "that is the best seen under load" : "read at rest: no flow crossed the hop",
                      fmt::format("it carries at most {} instead of {}", to_text(pcie_payload_rate(*seen.link())),
                                  to_text(pcie_payload_rate(capable)))};
  if (trouble == HopTrouble::downgraded_harmlessly) {
    symptom.evidence.emplace_back("that is still enough for the ports behind it");
  }
  return symptom;
}

SymptomWording hop_wording(HopTrouble trouble, SymptomSite site) {
  if (trouble == HopTrouble::few_corrected_errors) {
    constexpr std::string_view next_step = "Nothing: healthy PCIe links correct a few errors a minute.";
    return {FindingCode::pcie_errors,
            CauseClass::hardware,
            Severity::note,
            site,
            "have a few corrected PCIe errors on their path",
            next_step,
            next_step};
  }
  if (trouble >= HopTrouble::corrected_errors) {
    return {FindingCode::pcie_errors,
            CauseClass::hardware,
            trouble == HopTrouble::corrected_errors ? Severity::suspect : Severity::fault,
            site,
            "have PCIe errors on their path",
            "Read the AER lines in dmesg for this hop, then reseat the card and its riser. The cable is not the cause.",
            "Read the AER lines in dmesg on one node: errors on so many point to firmware or BIOS settings."};
  }
  return {FindingCode::pcie_downgraded,
          CauseClass::hardware,
          trouble == HopTrouble::downgraded           ? Severity::fault
          : trouble == HopTrouble::downgraded_at_rest ? Severity::suspect
                                                      : Severity::note,
          site,
          "have a downgraded PCIe hop on their path",
          "Confirm LnkSta against LnkCap with lspci -vv, then power-cycle the node; if the hop trains low again, check "
          "the slot's BIOS setting and reseat the card and its riser.",
          "The same on so many nodes is a setting: check the slots' link speed and bifurcation in the BIOS."};
}

class PcieAudit {
 public:
  explicit PcieAudit(const AuditView& view) : view_(view), record_(view.record) {}

  void run(Audit& audit) {
    for (NodeIndex node = 0; node < view_.nodes.size(); ++node) {
      judge_node(node, audit);
    }
    for (std::size_t trouble = 0; trouble < hop_trouble_count; ++trouble) {
      report(static_cast<HopTrouble>(trouble), SymptomSite::host, adapter_side_.at(trouble), audit);
      report(static_cast<HopTrouble>(trouble), SymptomSite::gpu, gpu_side_.at(trouble), audit);
    }
    for (const auto& [summary, nodes] : slow_slots_) {
      audit.blames.push_back(blame_nodes(
          view_, nodes,
          {.code = FindingCode::pcie_downgraded,
           .cause_class = CauseClass::config,
           .summary = summary,
           .evidence = {"the hop runs as fast as both its ends can; rates are judged against what it carries"},
           .next_step = "Nothing, if the machine was built so. Otherwise move the card to a faster slot."}));
    }
    speed_gaps_.report(view_, audit);
    error_gaps_.report(view_, audit);
  }

 private:
  using HopsByLink = std::map<LinkIndex, SeenHop>;

  void judge_node(NodeIndex node, Audit& audit) {
    const NodeInventory& inventory = record_.nodes[node];
    const AuditedNode& audited = view_.nodes[node];
    adapter_hops_.clear();
    for (const LinkIndex link : audited.links) {
      if (record_.port_of(link).state != PortState::active) {
        continue;
      }
      for (const PcieHop& hop : record_.port_of(link).pcie_path) {
        adapter_hops_.push_back(hop.lower);
        judge_hop(node, link, see_hop(audited, hop, nullptr), audit);
        note_slow_slot(node, record_.links[link].port, hop);
      }
    }
    for (const GpuInventory& gpu : inventory.gpus) {
      const std::optional<LinkIndex> link = view_.link_of(node, gpu);
      for (const PcieHop& hop : gpu.pcie_path) {
        if (std::ranges::find(adapter_hops_, hop.lower) == adapter_hops_.end()) {
          judge_hop(node, link, see_hop(audited, hop, &gpu), audit);
        }
      }
    }
  }

  void judge_hop(NodeIndex node, std::optional<LinkIndex> link, const SeenHop& seen, Audit& audit) {
    for (const std::optional<HopTrouble> trouble : {speed_trouble(node, seen), error_trouble(node, seen)}) {
      if (trouble && link) {
        (seen.gpu != nullptr ? gpu_side_ : adapter_side_).at(static_cast<std::size_t>(*trouble)).emplace(*link, seen);
      } else if (trouble) {
        audit.blames.push_back(blame_unserved_gpu(node, *trouble, seen));
      }
    }
  }

  /// A GPU on NVLink-C2C may have a PCIe link of one lane, which only manages it.
  bool is_only_for_management(NodeIndex node, const SeenHop& seen) const {
    const GpuInventory* gpu = seen.gpu;
    return gpu != nullptr && gpu->on_c2c &&
           (!gpu->port || !carries_gpu_flows(*seen.hop, *gpu, record_.nodes[node].ports[*gpu->port]));
  }

  std::optional<HopTrouble> speed_trouble(NodeIndex node, const SeenHop& seen) {
    if (is_only_for_management(node, seen)) {
      return std::nullopt;
    }
    const auto capable = capable_link(*seen.hop);
    const auto link = seen.link();
    if (record_.nodes[node].virtual_machine) {
      speed_gaps_.add("a virtual machine shows made-up values", node);
    } else if (!capable || !link) {
      speed_gaps_.add("unreadable on some hops", node);
    } else if (is_below(*link, *capable)) {
      if (seen.gpu != nullptr && !seen.under_load) {
        speed_gaps_.add("an idle GPU slows its link on purpose, and no flow loaded it", node);
      } else if (!limits_traffic(node, *seen.hop, *link)) {
        return HopTrouble::downgraded_harmlessly;
      } else {
        return seen.under_load ? HopTrouble::downgraded : HopTrouble::downgraded_at_rest;
      }
    }
    return std::nullopt;
  }

  std::optional<HopTrouble> error_trouble(NodeIndex node, const SeenHop& seen) {
    if (!seen.new_errors) {
      if (view_.nodes[node].end != nullptr) {
        error_gaps_.add("unreadable on some hops: the kernel shows no AER counts for them", node);
      }
      return std::nullopt;
    }
    if (seen.new_errors->nonfatal + seen.new_errors->fatal > 0) {
      return HopTrouble::uncorrected_errors;
    }
    // A few errors in a run of seconds are no rate, so a short run is allowed a whole minute's worth.
    const double minutes = record_.end ? std::max(record_.end->elapsed.count() / 60, 1.0) : 1;
    if (static_cast<double>(seen.new_errors->correctable) >=
        record_.header.thresholds.pcie_correctable_errors * minutes) {
      return HopTrouble::corrected_errors;
    }
    return seen.new_errors->correctable > 0 ? std::optional(HopTrouble::few_corrected_errors) : std::nullopt;
  }

  /// A GPU uses all the PCIe rate that it gets; ports need only their own.
  bool limits_traffic(NodeIndex node, const PcieHop& hop, const PcieLink& link) const {
    if (std::ranges::any_of(record_.nodes[node].gpus,
                            [&](const GpuInventory& gpu) { return crosses_hop(gpu.pcie_path, hop); })) {
      return true;
    }
    Gbps needed;
    for (const LinkIndex index : view_.nodes[node].links) {
      const PortInventory& port = record_.port_of(index);
      if (port.state == PortState::active && crosses_hop(port.pcie_path, hop)) {
        needed = needed + wire_ceiling(port).value_or(pcie_line_rate(link));
      }
    }
    return needed > pcie_payload_rate(link);
  }

  void note_slow_slot(NodeIndex node, PortIndex index, const PcieHop& hop) {
    const PortInventory& port = record_.nodes[node].ports[index];
    if (record_.nodes[node].virtual_machine || !hop.lower_max || !hop.upper_max ||
        !is_below(*hop.upper_max, *hop.lower_max)) {
      return;
    }
    const Gbps carried = pcie_payload_rate(*capable_link(hop));
    if (const auto wire = wire_ceiling(port);
        wire && carried < *wire && !needs_gpu_to_fill_cable(record_.nodes[node], index)) {
      note_node(slow_slots_[fmt::format("a {} device sits in a {} slot, which holds its port to {}",
                                        to_text(*hop.lower_max), to_text(*hop.upper_max), to_text(carried))],
                node);
    }
  }

  Blame blame_unserved_gpu(NodeIndex node, HopTrouble trouble, const SeenHop& seen) const {
    const SymptomWording wording = hop_wording(trouble, SymptomSite::gpu);
    const LinkSymptom symptom = describe_hop(trouble, seen);
    const std::string& host = record_.nodes[node].host;
    return {{.code = wording.code,
             .scope = Scope::gpu_path,
             .cause_class = wording.cause_class,
             .severity = wording.severity,
             .hosts = {host},
             .part = symptom.part,
             .summary = fmt::format("node {} {}", host, symptom.statement),
             .evidence = symptom.evidence,
             .next_step = std::string(wording.next_step)}};
  }

  void report(HopTrouble trouble, SymptomSite site, const HopsByLink& hops, Audit& audit) const {
    if (hops.empty()) {
      return;
    }
    std::vector<LinkIndex> symptomatic;
    std::vector<LinkIndex> judged;
    for (LinkIndex link = 0; link < view_.links.size(); ++link) {
      if (hops.contains(link)) {
        symptomatic.push_back(link);
      }
      if (hops.contains(link) || view_.links[link].up) {
        judged.push_back(link);
      }
    }
    SymptomWording wording = hop_wording(trouble, site);
    wording.describe = [&](LinkIndex link) { return describe_hop(trouble, hops.at(link)); };
    report_symptom(view_, symptomatic, judged, wording, audit);
  }

  const AuditView& view_;
  const RunRecord& record_;
  std::vector<PciAddress> adapter_hops_;  // of the node being judged
  std::array<HopsByLink, hop_trouble_count> adapter_side_;
  std::array<HopsByLink, hop_trouble_count> gpu_side_;
  std::map<std::string, std::vector<NodeIndex>> slow_slots_;
  GapFold speed_gaps_{"PCIe speed and width"};
  GapFold error_gaps_{"PCIe errors"};
};

}  // namespace

void audit_pcie_hops(const AuditView& view, Audit& audit) {
  PcieAudit(view).run(audit);
}

}  // namespace fabric_probe
