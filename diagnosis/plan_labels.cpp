#include "diagnosis/plan_labels.hpp"

#include <unordered_map>

namespace fabric_probe {

void add_plan_labels(const RunRecord& record, RunResult& result) {
  if (result.findings.empty()) {
    return;
  }
  std::unordered_map<std::string_view, const std::vector<PlanLabel>*> by_cable;
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    if (!record.links[link].labels.empty()) {
      by_cable.emplace(result.links[link].id, &record.links[link].labels);
    }
  }
  for (const SwitchLinkResult& judged : result.switch_links) {
    if (!judged.link.labels.empty()) {
      by_cable.emplace(judged.link.id, &judged.link.labels);
    }
  }
  for (Finding& finding : result.findings) {
    const auto found = finding.scope == Scope::switch_link && finding.part ? by_cable.find(*finding.part)
                       : finding.links.size() == 1                         ? by_cable.find(finding.links.front())
                                                                           : by_cable.end();
    if (found != by_cable.end() && finding.labels.empty()) {
      finding.labels = *found->second;
    }
  }
}

}  // namespace fabric_probe
