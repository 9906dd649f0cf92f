#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/audits/folding.hpp"
#include "diagnosis/optics/optics.hpp"
#include "diagnosis/optics/port_rules.hpp"
#include "diagnosis/phrases.hpp"
#include "support/shell_words.hpp"

namespace fabric_probe {
namespace {

std::optional<PortEvidence> physical_case_of(const AuditView& view, LinkIndex link) {
  const AuditedLink& audited = view.links[link];
  const PhysicalReading* const start = audited.start != nullptr ? audited.start->physical.get() : nullptr;
  const PhysicalReading* const end = audited.end != nullptr ? audited.end->physical.get() : nullptr;
  if (start == nullptr && end == nullptr) {
    return std::nullopt;
  }
  PortEvidence found{.latest = end != nullptr ? end : start, .from_run = true};
  for (const PhysicalReading* const reading : {start, end}) {
    found.module = reading != nullptr && reading->module ? &*reading->module : found.module;
  }
  const std::optional<Gbps> rate = view.record.port_of(link).rate;
  if (start != nullptr && end != nullptr) {
    found.windows.push_back(errors_between(*start, *end, rate));
  }
  found.windows.push_back(errors_since_clear(*found.latest, rate));
  return found;
}

std::string optical_next_step(const RunRecord& record, LinkIndex link, const SignalFault& fault) {
  const auto& far_end = record.links[link].switch_port;
  return fmt::format("{}{}{} Then check with `--per-link --link {}`.",
                     fault.severity == Severity::fault ? "Keep " + record.node_of(link).host + " out of jobs. " : "",
                     fault.remedy, far_end ? " The far end is " + to_text(*far_end) + "." : "",
                     shell_words({record.link_id(link)}));
}

void join_physical_case(const Inquiry& inquiry, LinkIndex link, const PortEvidence& found,
                        const std::optional<SignalFault>& fault, Blame& blame) {
  Finding& finding = blame.finding;
  if (fault) {
    finding.evidence.push_back(inquiry.record.link_id(link) + " " + fault->statement);
  }
  if (blame.culprits.size() > 1) {
    return;
  }
  std::ranges::move(describe_port(found), std::back_inserter(finding.evidence));
  if (fault && fault->names_cause) {
    finding.summary += "; it " + fault->statement;
    finding.cause_class = fault->cause_class;
    finding.severity = std::max(finding.severity, fault->severity);
    finding.next_step =
        optical_next_step(inquiry.record, link, {.severity = finding.severity, .remedy = fault->remedy});
  } else if (finding.code == FindingCode::slow && finding.scope == Scope::link && found.latest->errors) {
    // The usual first step, to read the error rates, has been taken.
    finding.next_step = hardware_next_step(inquiry, {.links = {link}});
  }
}

class PhysicalJudge {
 public:
  explicit PhysicalJudge(Inquiry& inquiry) : inquiry_(inquiry), view_(inquiry.record, inquiry.baseline) {
    for (Blame& blame : inquiry.blames) {
      if (may_be_the_cable(blame.finding) && blame.finding.severity != Severity::note) {
        for (const LinkIndex link : blame.culprits) {
          blamed_.emplace(link, &blame);
        }
      }
    }
  }

  Audit judge() {
    for (LinkIndex link = 0; link < view_.links.size(); ++link) {
      const bool asked = inquiry_.layout.eligibility[link] != ProbeEligibility::not_asked;
      if (const auto found = asked ? physical_case_of(view_, link) : std::nullopt) {
        judge_link(link, *found);
      }
    }
    Audit audit;
    for (const auto& [kind, links] : links_by_kind_) {
      report_faults(kind.first, kind.second, links, audit);
    }
    for (const auto& [what, fold] : uncollected_) {
      fold.report(view_, audit);
    }
    if (bounded_links_ > 0) {
      audit.gaps.push_back({fmt::format("bit error rates below {:.1e}", loosest_bound_),
                            fmt::format("{} of the links had no uncorrected error during the run, which shows no "
                                        "more than that; a reading needs 5 to 10 minutes under load",
                                        bounded_links_)});
    }
    return audit;
  }

 private:
  void judge_link(LinkIndex link, const PortEvidence& found) {
    const auto blamed = blamed_.find(link);
    if (blamed == blamed_.end() && !view_.links[link].up) {
      return;  // nobody expects it up, or a wider cause explains it
    }
    note_coverage(link, found);
    const auto fault =
        judge_port(found, inquiry_.limits, blamed == blamed_.end() ? LinkProof::works : proof_despite(*blamed->second));
    if (blamed != blamed_.end()) {
      join_physical_case(inquiry_, link, found, fault, *blamed->second);
    } else if (fault) {
      links_by_kind_[{fault->code, fault->severity}].push_back(link);
      faults_[link] = {*fault, describe_port(found)};
    }
    judged_.push_back(link);
  }

  /// A link that is merely slow or lossy has trained on all of its lanes, so none of those is dark.
  static LinkProof proof_despite(const Blame& blame) {
    return info_of(blame.finding.code).traits.port_passes_traffic ? LinkProof::works : LinkProof::none;
  }

  void note_coverage(LinkIndex link, const PortEvidence& found) {
    for (const Uncollected& item : found.latest->uncollected) {
      uncollected_.try_emplace(item.what, item.what + " of")
          .first->second.add(item.why, view_.record.links[link].node, port_label(view_.record.port_of(link)));
    }
    if (const auto bound = found.during_run() != nullptr ? found.during_run()->bound() : std::nullopt) {
      ++bounded_links_;
      loosest_bound_ = std::max(loosest_bound_, *bound);
    }
  }

  void report_faults(FindingCode code, Severity severity, const std::vector<LinkIndex>& links, Audit& audit) const {
    const SymptomWording wording{
        .code = code,
        .cause_class = faults_.at(links.front()).fault.cause_class,
        .severity = severity,
        .plural = plural_statement(code),
        .next_step = "Check the airflow over this node's cages, then clean and reseat these cables.",
        .wide_next_step =
            "So many cables rarely fail at once: check what they share, such as a switch, a trunk or "
            "patch panel, or one batch of modules.",
        .describe = [&](LinkIndex link) {
          return LinkSymptom{faults_.at(link).fault.statement, faults_.at(link).evidence};
        }};
    for (const LinkGroup& group : symptom_places(view_, links, judged_, wording)) {
      Blame blame = blame_symptom(view_, group, wording);
      if (group.links.size() == 1) {
        const SignalFault& fault = faults_.at(group.links.front()).fault;
        blame.finding.direction = fault.direction;
        blame.finding.cause_class = fault.cause_class;
        blame.finding.next_step = optical_next_step(view_.record, group.links.front(), fault);
      }
      audit.blames.push_back(std::move(blame));
    }
  }

  struct EvidencedFault {
    SignalFault fault;
    std::vector<std::string> evidence;
  };

  const Inquiry& inquiry_;
  AuditView view_;
  std::map<LinkIndex, Blame*> blamed_;
  std::vector<LinkIndex> judged_;
  std::map<LinkIndex, EvidencedFault> faults_;  // of links that nothing else blames
  std::map<std::pair<FindingCode, Severity>, std::vector<LinkIndex>> links_by_kind_;
  std::map<std::string, GapFold> uncollected_;
  std::size_t bounded_links_ = 0;
  double loosest_bound_ = 0;
};

}  // namespace

void judge_physical_layer(Inquiry& inquiry) {
  const auto has_reading = [](const TakenSnapshot& taken) {
    return std::ranges::any_of(taken.snapshot.ports, [](const PortSnapshot& port) { return port.physical != nullptr; });
  };
  if (std::ranges::none_of(inquiry.record.snapshots, has_reading)) {
    return;
  }
  Audit audit = PhysicalJudge(inquiry).judge();
  std::ranges::move(audit.blames, std::back_inserter(inquiry.blames));
  std::ranges::move(audit.gaps, std::back_inserter(inquiry.gaps));
}

}  // namespace fabric_probe
