#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// A version that should be the same wherever the adapter model is.
struct VersionField {
  std::string_view name;
  const std::string& (*now)(const NodeInventory&, const PortInventory&);
  std::string BaselineLink::* approved;  // null where the baseline does not keep it
};

constexpr auto version_fields = std::to_array<VersionField>({
    {"adapter firmware",
     [](const NodeInventory&, const PortInventory& port) -> const std::string& { return port.firmware; },
     &BaselineLink::firmware},
    {"adapter driver",
     [](const NodeInventory&, const PortInventory& port) -> const std::string& { return port.driver_version; },
     &BaselineLink::driver_version},
    {"kernel", [](const NodeInventory& node, const PortInventory&) -> const std::string& { return node.kernel; },
     &BaselineLink::kernel},
    {"GPU driver",
     [](const NodeInventory& node, const PortInventory&) -> const std::string& { return node.gpu_driver_version; },
     nullptr},
});

/// Where every node drifted alike, the links suffer from it and none is the odd one out.
Blame blame_drift(const AuditView& view, std::vector<LinkIndex> links, std::string summary,
                  std::vector<std::string> evidence, std::string next_step) {
  std::vector<NodeIndex> nodes;
  for (const LinkIndex link : links) {
    note_node(nodes, view.record.links[link].node);
  }
  Blame blame = blame_nodes(view, nodes,
                            {.code = FindingCode::drift,
                             .cause_class = CauseClass::config,
                             .summary = std::move(summary),
                             .evidence = std::move(evidence),
                             .next_step = std::move(next_step)});
  (blame.finding.scope == Scope::fabric ? blame.affected : blame.culprits) = std::move(links);
  return blame;
}

using VersionTally = std::map<std::string_view, std::size_t>;

/// `model_of` numbers the adapter models, by link.
void audit_version(const AuditView& view, const VersionField& field, const std::vector<std::size_t>& model_of,
                   std::size_t model_count, Audit& audit) {
  const RunRecord& record = view.record;
  const auto version_of = [&](LinkIndex link) -> const std::string& {
    return field.now(record.node_of(link), record.port_of(link));
  };
  std::vector<VersionTally> tallies(model_count);
  for (LinkIndex link = 0; link < view.links.size(); ++link) {
    if (const std::string& version = version_of(link); !version.empty()) {
      ++tallies[model_of[link]][version];
    }
  }
  if (view.baseline == nullptr &&
      std::ranges::all_of(tallies, [](const VersionTally& tally) { return tally.size() < 2; })) {
    return;
  }
  std::vector<VersionTally::const_iterator> commonest;
  commonest.reserve(tallies.size());
  for (const VersionTally& tally : tallies) {
    commonest.push_back(std::ranges::max_element(tally, {}, &VersionTally::value_type::second));
  }
  std::map<std::tuple<std::string_view, std::string_view, bool>, std::vector<LinkIndex>> drifted;
  for (LinkIndex link = 0; link < view.links.size(); ++link) {
    const std::string& version = version_of(link);
    if (version.empty()) {
      continue;
    }
    const BaselineLink* approved = field.approved != nullptr ? view.links[link].approved : nullptr;
    const auto& [usual, usual_count] = *commonest[model_of[link]];
    if (approved != nullptr && !(approved->*field.approved).empty() && approved->*field.approved != version) {
      drifted[{version, approved->*field.approved, true}].push_back(link);
    } else if (version != usual && tallies[model_of[link]].at(version) < usual_count) {
      drifted[{version, usual, false}].push_back(link);
    }
  }
  for (auto& [key, links] : drifted) {
    const auto& [version, expected, by_baseline] = key;
    const std::string evidence =
        fmt::format("{} of {} links have {} {}", links.size(), view.links.size(), field.name, version);
    audit.blames.push_back(blame_drift(
        view, std::move(links),
        fmt::format("the {} is {}, where {} {}", field.name, version,
                    by_baseline ? "the baseline has" : "most peer nodes have", expected),
        {evidence},
        by_baseline
            ? "If the change was meant and the run is healthy, approve a new baseline; otherwise restore the version."
            : "Bring the nodes to one version."));
  }
}

void audit_replaced_adapters(const AuditView& view, Audit& audit) {
  const RunRecord& record = view.record;
  std::map<std::tuple<std::string_view, std::string_view, int>, LinkIndex> newcomers;
  for (LinkIndex link = 0; link < view.links.size(); ++link) {
    if (const PortInventory& port = record.port_of(link); view.links[link].approved == nullptr && port.guid != 0) {
      newcomers[{record.node_of(link).host, port.device, port.number}] = link;
    }
  }
  std::map<LinkIndex, const BaselineLink*> replaced;
  for (const BaselineLink& approved : view.baseline->links) {
    if (const auto found = newcomers.find({approved.host, approved.device, approved.port}); found != newcomers.end()) {
      replaced[found->second] = &approved;
    }
  }
  if (replaced.empty()) {
    return;
  }
  constexpr std::size_t most_quoted = 4;
  std::vector<LinkIndex> links;
  std::vector<std::string> evidence;
  for (const auto& [link, approved] : replaced) {
    links.push_back(link);
    if (evidence.size() < most_quoted) {
      evidence.push_back(fmt::format("{} has GUID {:#018x}, where the baseline has {:#018x}", record.link_id(link),
                                     record.port_of(link).guid, approved->guid));
    }
  }
  audit.blames.push_back(blame_drift(
      view, std::move(links), fmt::format("{} replaced since the baseline", count_of(replaced.size(), "adapter port")),
      std::move(evidence),
      "Approve a new baseline once the run is healthy. Until then they are judged by their model."));
}

/// A port that trained lower is `low-rate` instead.
void audit_raised_rates(const AuditView& view, Audit& audit) {
  std::map<std::pair<double, double>, std::vector<LinkIndex>> raised;
  for (const LinkIndex link : view.up_links) {
    const PortInventory& port = view.record.port_of(link);
    const BaselineLink* approved = view.links[link].approved;
    if (approved != nullptr && approved->rate && !port.software && port.rate > approved->rate) {
      raised[{port.rate->value, approved->rate->value}].push_back(link);
    }
  }
  for (const auto& [rates, links] : raised) {
    audit.blames.push_back(blame_drift(
        view, links, fmt::format("the port rate is {:g} Gb/s, where the baseline has {:g}", rates.first, rates.second),
        {fmt::format("{} trained faster than approved", count_of(links.size(), "link"))},
        "Approve a new baseline, or a fall back to the old rate will pass unnoticed."));
  }
}

}  // namespace

void audit_drift(const AuditView& view, Audit& audit) {
  std::map<std::string_view, std::size_t> models;
  std::vector<std::size_t> model_of(view.links.size());
  for (LinkIndex link = 0; link < view.links.size(); ++link) {
    model_of[link] = models.try_emplace(view.record.port_of(link).model, models.size()).first->second;
  }
  for (const VersionField& field : version_fields) {
    audit_version(view, field, model_of, models.size(), audit);
  }
  if (view.baseline != nullptr) {
    audit_replaced_adapters(view, audit);
    audit_raised_rates(view, audit);
  }
}

}  // namespace fabric_probe
