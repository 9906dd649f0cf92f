#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// How many ports or nodes run at each rate.
using RateTally = std::map<Gbps, std::size_t>;

/// The highest rate that at least half of them reach.
Gbps usual_rate(const RateTally& tally) {
  std::size_t total = 0;
  for (const auto& [rate, count] : tally) {
    total += count;
  }
  std::size_t reaching = total;
  Gbps usual;
  for (const auto& [rate, count] : tally) {
    usual = 2 * reaching >= total ? rate : usual;
    reaching -= count;
  }
  return usual;
}

struct WantedRate {
  Gbps rate;
  std::string_view source;  // precedes the rate
};

class PortRateAudit {
 public:
  explicit PortRateAudit(const AuditView& view) : view_(view), record_(view.record), ports_(view.links.size()) {
    for (const LinkIndex link : view.up_links) {
      const PortInventory& port = record_.port_of(link);
      if (!port.software && port.rate) {
        const PortSnapshot* end = view.links[link].end;
        const bool was_reread = end != nullptr && end->state == PortState::active && end->rate;
        ports_[link] = {&models_[{port.model, view.nodes[record_.links[link].node].kind}],
                        was_reread ? std::min(*port.rate, *end->rate) : *port.rate};
        judged_.push_back(link);
      }
    }
    if (view.baseline != nullptr) {
      for (const BaselineLink& approved : view.baseline->links) {
        if (approved.rate) {
          Gbps& least = least_approved_.try_emplace(approved.model, *approved.rate).first->second;
          least = std::min(least, *approved.rate);
        }
      }
    }
    tally_nodes();
    tally_peer_ports();
  }

  void report(Audit& audit) const {
    std::vector<LinkIndex> low;
    for (const LinkIndex link : judged_) {
      if (ports_[link].rate < wanted(link).rate) {
        low.push_back(link);
      }
    }
    const auto describe = [this](LinkIndex link) {
      const WantedRate want = wanted(link);
      return LinkSymptom{fmt::format("trained at {:g} Gb/s instead of {:g}", ports_[link].rate.value, want.rate.value),
                         {fmt::format("{} {:g} Gb/s", want.source, want.rate.value)}};
    };
    const std::size_t first = audit.blames.size();
    report_symptom(
        view_, low, judged_,
        {FindingCode::low_rate, CauseClass::hardware, Severity::fault, SymptomSite::cable, "trained below their rate",
         "Compare the speed and width that both ends allow (mlxlink, ibportstate or ethtool), then clean "
         "and reseat the cable; if it trains low again, swap it.",
         "So many cables do not fail in the same way: check the speed, width and split settings of the switch ports "
         "and the subnet manager, and the type of the cables.",
         describe},
        audit);
    for (Blame& blame : std::span(audit.blames).subspan(first)) {
      blame.finding.cause_class = blame.culprits.empty() ? CauseClass::config : blame.finding.cause_class;
    }
    report_slower_classes(audit);
  }

 private:
  /// One model of adapter, in one kind of node.
  struct Model {
    RateTally nodes_by_top_rate;
    std::size_t nodes = 0;
    std::map<std::pair<Gbps, int>, RateTally> ports_by_class_and_rail;
  };
  struct Port {
    Model* model = nullptr;  // null where the port is not judged
    Gbps rate;
    Gbps top_rate;     // of the node's ports of this model
    int siblings = 0;  // those ports, itself among them
    int faster_siblings = 0;
    const RateTally* peers = nullptr;
  };

  void tally_nodes() {
    for (const AuditedNode& node : view_.nodes) {
      for (const LinkIndex link : node.links) {
        Port& port = ports_[link];
        if (port.model == nullptr) {
          continue;
        }
        bool is_first = true;
        for (const LinkIndex other : node.links) {
          if (ports_[other].model == port.model) {
            is_first = is_first && other >= link;
            port.top_rate = std::max(port.top_rate, ports_[other].rate);
            ++port.siblings;
            port.faster_siblings += ports_[other].rate > port.rate ? 1 : 0;
          }
        }
        if (is_first) {
          ++port.model->nodes_by_top_rate[port.top_rate];
          ++port.model->nodes;
        }
      }
    }
  }

  /// Over a quarter of the nodes at one rate may well be cabled that way on purpose, and so may one of just two.
  static bool is_class(const Model& model, Gbps top_rate, int ports_per_node) {
    const std::size_t nodes = model.nodes_by_top_rate.at(top_rate);
    return 4 * nodes > model.nodes && (nodes >= 2 || (model.nodes == 2 && ports_per_node > 1));
  }

  /// The rate of the fastest class of nodes, where this port's node belongs to a slower one.
  static std::optional<Gbps> faster_class(const Port& port) {
    std::optional<Gbps> fastest;
    if (is_class(*port.model, port.top_rate, port.siblings)) {
      for (const auto& [rate, nodes] : port.model->nodes_by_top_rate) {
        fastest = rate > port.top_rate && is_class(*port.model, rate, port.siblings) ? rate : fastest;
      }
    }
    return fastest;
  }

  /// Design and fault look the same here, so this is one suspect for each class, which drains nobody.
  void report_slower_classes(Audit& audit) const {
    if (record_.header.thresholds.expected_rate) {
      return;
    }
    std::map<std::pair<Gbps, Gbps>, std::vector<LinkIndex>> links_by_rates;
    for (const LinkIndex link : judged_) {
      const Port& port = ports_[link];
      const auto faster = faster_class(port);
      const auto least = least_approved_.find(record_.port_of(link).model);
      const bool approved = (least != least_approved_.end() && least->second <= port.rate) ||
                            record_.header.thresholds.expected_rate_of(record_.port_of(link).model);
      if (faster && !approved && port.rate == port.top_rate && port.rate >= wanted(link).rate) {
        links_by_rates[{port.rate, *faster}].push_back(link);
      }
    }
    for (auto& [rates, links] : links_by_rates) {
      std::vector<NodeIndex> nodes;
      for (const LinkIndex link : links) {
        note_node(nodes, record_.links[link].node);
      }
      Blame blame = blame_nodes(
          view_, nodes,
          {.code = FindingCode::low_rate,
           .severity = Severity::suspect,
           .summary = fmt::format("{} trained at {:g} Gb/s, where peer nodes run at {:g}",
                                  count_of(links.size(), "link"), rates.first.value, rates.second.value),
           .evidence = {"the adapters are the same model",
                        "over a quarter of the nodes run at each rate, so they may be cabled this way on purpose"},
           .next_step =
               "Check the speed and split settings of their switch ports, and the type of their cables. If the "
               "lower rate is intended, approve it with `fabric-probe baseline --force`."});
      blame.culprits = std::move(links);
      audit.blames.push_back(std::move(blame));
    }
  }

  void tally_peer_ports() {
    for (const LinkIndex link : judged_) {
      Port& port = ports_[link];
      const Gbps node_class = is_class(*port.model, port.top_rate, port.siblings)
                                  ? port.top_rate
                                  : usual_rate(port.model->nodes_by_top_rate);
      RateTally& peers = port.model->ports_by_class_and_rail[{node_class, record_.links[link].position_rail}];
      ++peers[port.rate];
      port.peers = &peers;
    }
  }

  WantedRate wanted(LinkIndex link) const {
    const Port& port = ports_[link];
    WantedRate want;
    const auto consider = [&](std::optional<Gbps> rate, std::string_view source) {
      want = rate && *rate > want.rate ? WantedRate{*rate, source} : want;
    };
    if (const BaselineLink* approved = view_.links[link].approved; approved != nullptr && approved->rate) {
      consider(approved->rate, "in the baseline it ran at");  // an approved rate outranks its peers'
    } else {
      consider(usual_rate(*port.peers), "the same port on peer nodes runs at");
      if (const auto least = least_approved_.find(record_.port_of(link).model); least != least_approved_.end()) {
        consider(least->second, "in the baseline every port of its model reached");
      }
      // A whole rail may be low. Ports beside no GPU may be slower by design, such as those for storage.
      if (2 * port.faster_siblings > port.siblings && !view_.gpus_of(link).empty()) {
        consider(port.top_rate, "other adapters of its model in the node run at");
      }
    }
    consider(record_.port_of(link).rate, "when the run began it ran at");
    consider(record_.header.thresholds.expected_rate_of(record_.port_of(link).model), "--expect-gbps asks for");
    return want;
  }

  const AuditView& view_;
  const RunRecord& record_;
  std::map<std::pair<std::string_view, std::size_t>, Model> models_;
  std::map<std::string_view, Gbps> least_approved_;  // by model
  std::vector<Port> ports_;                          // by link
  std::vector<LinkIndex> judged_;
};

}  // namespace

void audit_port_rates(const AuditView& view, Audit& audit) {
  PortRateAudit(view).report(audit);
}

}  // namespace fabric_probe
