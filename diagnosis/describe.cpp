#include "diagnosis/describe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "diagnosis/describe_figures.hpp"
#include "diagnosis/ethernet/ethernet.hpp"
#include "diagnosis/phrases.hpp"
#include "diagnosis/routes/switch_links.hpp"
#include "support/shell_words.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

struct SymptomText {
  FindingCode code;
  CauseClass cause_class;
  std::string_view predicate;  // follows the part's name; the symptom's figures may complete it
  std::string_view condition;  // ends the summary
  std::string_view remedy;     // empty where it depends on the part
};

/// In the order of SymptomKind.
constexpr auto symptom_texts = std::to_array<SymptomText>({
    {FindingCode::lossy, CauseClass::hardware, "loses packets"},
    {FindingCode::pkey_mismatch, CauseClass::config, "has no partition in common with its partners", "",
     "Add the ports to the job's partition in the subnet manager, with full membership."},
    {FindingCode::gpudirect_unavailable, CauseClass::unknown, "fails under RDMA", ", while host memory works",
     "No cable is at fault. Check ACS on the bridges between GPU and adapter, the IOMMU mode, and the kernel log for "
     "Xid and DMAR lines."},
    {FindingCode::unreachable, CauseClass::unknown, "gets no reply", ", though the ports are up",
     "Silence alone does not mean a bad cable. Check the switch ports' state, VLAN or partition, routes and access "
     "lists, and that each cable goes to the right switch."},
    {FindingCode::mtu_mismatch, CauseClass::config, "passes small writes, but none", "",
     "No cable is at fault. Raise the MTU of the switch ports on the way to that of the hosts."},
    {FindingCode::corrupt_data, CauseClass::hardware, "corrupts data", "",
     "Keep the hosts of these flows out of jobs. Packets carry end-to-end checksums, so look inside the host rather "
     "than at the cable: the adapter, its PCIe path and memory (EDAC and Xid lines in the kernel log)."},
    {FindingCode::slow, CauseClass::hardware, "is"},
    {FindingCode::high_latency, CauseClass::hardware, "has a latency"},
    {FindingCode::slow, CauseClass::hardware, "is", " in loopback",
     "The cable was not tested and is not the cause. Check the slot with lspci -vv and reseat the card."},
    {FindingCode::slow, CauseClass::hardware, "is", ", only while it sends and receives at once",
     "The two directions of a cable are independent, so check the adapter's PCIe slot and its settings."},
    {FindingCode::gid_mismatch, CauseClass::config, "reaches no partner with the job's GID index"},
    {FindingCode::miscabled, CauseClass::config, "is cabled to the wrong rail", "",
     "Move each cable to the port of the rail that it reaches."},
});
static_assert(symptom_texts.size() == static_cast<std::size_t>(SymptomKind::wrong_rail) + 1);

/// Another tool's results say that a test failed, and not how.
constexpr SymptomText failed_tests_text{FindingCode::unreachable, CauseClass::unknown, "fails its tests", "",
                                        "A test can fail for other reasons than the network. Read its log, for example "
                                        "with `fabric-probe triage`, and then "
                                        "probe these hosts."};

const SymptomText& text_of(SymptomKind symptom) {
  return symptom_texts.at(static_cast<std::size_t>(symptom));
}

class CauseWriter {
 public:
  CauseWriter(const Inquiry& inquiry, const FlowCause& found)
      : inquiry_(inquiry),
        graph_(inquiry.graph),
        found_(found),
        cause_(found.cause),
        text_(inquiry.is_imported() && found.symptom == SymptomKind::silence ? failed_tests_text
                                                                             : text_of(found.symptom)) {}

  Blame write() {
    place();
    Finding& finding = blame_.finding;
    finding.summary = fmt::format("{} {}", subject(), text_.predicate);
    if (is_hop()) {
      place_on_hop(inquiry_, found_, finding);
    } else {
      finding.next_step = next_step();
    }
    add_figures(inquiry_, found_, finding);
    finding.summary += circumstances();
    finding.evidence.push_back(repeatability());
    add_flow_evidence(inquiry_, found_.flows, finding,
                      found_.symptom == SymptomKind::latency ? FlowFigure::latency : FlowFigure::rate);
    add_caveats();
    return std::move(blame_);
  }

 private:
  bool is_hop() const { return cause_.part.kind == PartKind::hop; }
  bool is_unplaced() const { return is_in_a_host(cause_.part.kind) && cause_.placement != Placement::exact; }

  std::vector<LinkIndex> links_of(std::span<const EndIndex> ends) const {
    std::vector<LinkIndex> links;
    std::ranges::transform(ends, std::back_inserter(links), [&](EndIndex end) { return graph_.link_of(end); });
    links.erase(std::unique(links.begin(), links.end()), links.end());
    return links;
  }

  std::optional<std::string> part_field() const {
    const Part& part = cause_.part;
    if (part.kind == PartKind::gpu_path) {
      const FlowEndpoint end = graph_.endpoint(part.set);
      return to_text(inquiry_.record.node_of(end.link).gpus[*end.gpu].pci);
    }
    switch (part.kind) {
      case PartKind::leaf_pair: {
        const auto [first, second] =
            std::minmax(graph_.group(part.set).name, graph_.group(part.far_set).name, natural_less);
        return first + " - " + second;
      }
      case PartKind::divide:
      case PartKind::spines:
        return inquiry_.is_imported() || graph_.group(part.set).kind == PartKind::fabric
                   ? std::nullopt
                   : std::optional(graph_.group(graph_.rail_of(graph_.ends_of(part.set).front())).name);
      case PartKind::leaf:
      case PartKind::uplinks:
      case PartKind::rail:
      case PartKind::peers:
        return graph_.group(part.set).name.empty() ? std::nullopt : std::optional(graph_.group(part.set).name);
      default:
        return std::nullopt;
    }
  }

  /// The links at the ends of its flows, each flow's sender first.
  std::vector<LinkIndex> ends_of_flows() const {
    std::vector<LinkIndex> links;
    for (const FlowIndex index : found_.flows) {
      for (const FlowRole role : both_roles) {
        if (const LinkIndex link = end_of(inquiry_.flow(index).plan, role).link; std::ranges::count(links, link) == 0) {
          links.push_back(link);
        }
      }
    }
    return links;
  }

  /// Otherwise the two ends only stand for one of the routes through the switches.
  bool is_of_one_pair() const {
    const auto is_pair = [](const Part& part) {
      return part.kind == PartKind::link_pair || part.kind == PartKind::node_pair;
    };
    const FlowPlan& first = inquiry_.flow(found_.flows.front()).plan;
    const bool has_several_routes =
        first.undirected || std::ranges::any_of(found_.flows, [&](FlowIndex index) {
          const FlowPlan& plan = inquiry_.flow(index).plan;
          return plan.sender.link != first.sender.link || plan.flow_label != first.flow_label;
        });
    // Without that, other links of the two leaves may be as bad with each other.
    const bool tried_all_pairs = inquiry_.is_imported() ||
                                 inquiry_.rail_of(first.sender.link).size() <= survey_partners + 1 ||
                                 inquiry_.record.header.settings.profile == Profile::nightly;
    return is_pair(cause_.part) && (inquiry_.layout.same_leaf(first.sender.link, first.receiver.link) ||
                                    (tried_all_pairs && has_several_routes && cause_.timing == Timing::steady &&
                                     std::ranges::all_of(cause_.rivals, is_pair)));
  }

  void place() {
    const Severity severity = cause_.certainty == Certainty::confirmed || found_.symptom == SymptomKind::partition
                                  ? Severity::fault
                              : cause_.is_reported() ? Severity::suspect
                                                     : Severity::note;
    const PartKind kind = cause_.part.kind;
    const bool of_gpus = graph_.is_of_gpus(cause_.part);
    const bool has_no_site =
        (kind == PartKind::fabric || kind == PartKind::peers || (of_gpus && kind != PartKind::gpu_path)) &&
        found_.symptom == SymptomKind::rate;
    const CauseClass cause_class = kind == PartKind::software ? CauseClass::software
                                   : has_no_site              ? CauseClass::unknown
                                                              : text_.cause_class;
    blame_ = blame_group({scope_of(kind), part_field(), links_of(cause_.ends)}, text_.code, cause_class, severity);
    blame_.is_measured_in_gpus = of_gpus;
    Finding& finding = blame_.finding;
    finding.direction = cause_.direction;
    if (is_unplaced()) {
      finding.scope = Scope::path;
      finding.part.reset();
      blame_.affected = std::exchange(blame_.culprits, {});
      for (const Part& rival : cause_.rivals) {
        if (rival.kind == PartKind::node && kind == PartKind::node) {
          std::ranges::copy(links_of(graph_.ends_of(rival.set)), std::back_inserter(blame_.affected));
        }
      }
    }
    const auto is_other_end = [&](const Part& rival) {
      return is_one_end(rival.kind) && graph_.link_of(rival.set) != graph_.link_of(cause_.part.set);
    };
    const bool is_tied_end = is_unplaced() && cause_.placement == Placement::tied && is_one_end(kind);
    if (is_of_one_pair() || (is_tied_end && std::ranges::any_of(cause_.rivals, is_other_end))) {
      blame_.culprits = ends_of_flows();
      finding.direction = cause_.direction == Direction::both ? Direction::both : Direction::tx;
    } else if (is_tied_end) {
      blame_.culprits = blame_.affected;
    }
    blame_.may_be_a_culprit = is_tied_end;
    const bool is_setting = found_.symptom == SymptomKind::wrong_gid || found_.symptom == SymptomKind::wrong_rail ||
                            found_.symptom == SymptomKind::gpu_failure;
    if (is_setting || inquiry_.flow(found_.flows.front()).plan.undirected ||
        (found_.symptom == SymptomKind::loopback_rate && !of_gpus) ||
        (is_stretch(kind) && blame_.culprits.empty() && kind != PartKind::uplinks)) {
      finding.direction.reset();
    }
    list_candidates();
  }

  void list_candidates() {
    std::vector<Part> parts{cause_.part};
    parts.insert(parts.end(), cause_.rivals.begin(), cause_.rivals.end());
    const bool may_be_its_routes =
        is_unplaced() || (inquiry_.is_imported() && is_one_end(cause_.part.kind) && cause_.timing == Timing::at_times);
    if (parts.size() == 1 && may_be_its_routes) {
      parts.push_back({PartKind::spines, graph_.rail_of(cause_.ends.front())});
    }
    // Two links that are harmed alike may as well have a fault each.
    if (cause_.part.kind == PartKind::leaf && cause_.ends.size() == 2) {
      std::ranges::transform(cause_.ends, std::back_inserter(parts), [&](EndIndex end) { return graph_.part_of(end); });
    }
    // Too few routes or none beside it, so the flows may not follow the traces.
    if (is_hop() && parts.size() == 1 && cause_.placement != Placement::exact && cause_.timing == Timing::steady) {
      parts.push_back({PartKind::spines, cause_.part.set});
    }
    const bool hides_cables =
        is_hop() && (inquiry_.wiring.hops()[cause_.part.hop].ways.size() > 1 || cause_.placement != Placement::exact);
    for (const Part& part : parts.size() > 1 || hides_cables ? std::span(parts) : std::span<Part>()) {
      if (part.kind == PartKind::hop) {
        std::ranges::move(candidates_of_hop(inquiry_.wiring, part.hop), std::back_inserter(blame_.finding.candidates));
        continue;
      }
      const bool is_plain_node = part.kind == PartKind::node && !graph_.is_of_gpus(part);
      blame_.finding.candidates.push_back(is_plain_node ? graph_.group(part.set).name : name_part(inquiry_, part));
    }
  }

  /// The link or node that could as well be the cause, if there is one.
  const Part* other_end() const {
    const auto rival = std::ranges::find_if(cause_.rivals, [&](const Part& part) {
      return is_in_a_host(part.kind) && is_one_end(part.kind) == is_one_end(cause_.part.kind);
    });
    return rival == cause_.rivals.end() ? nullptr : &*rival;
  }

  std::string subject() const {
    const std::string name = name_part(inquiry_, cause_.part);
    if (found_.symptom == SymptomKind::wrong_rail && cause_.ends.size() > 1) {
      return "each of " + name_links(inquiry_.record, cause_.ends);
    }
    if (cause_.is_population) {
      return fmt::format("a large share of the fabric ({})",
                         count_of(cause_.ends.size(), graph_.is_of_gpus(cause_.part) ? "GPU" : "link"));
    }
    if (is_unplaced()) {
      const Part* rival = other_end();
      return rival != nullptr ? fmt::format("either {} or {}", name, name_part(inquiry_, *rival))
                              : fmt::format("{}, or a switch or cable beyond it,", name);
    }
    if (is_hop() && cause_.placement != Placement::exact) {
      return fmt::format("traffic that seems to cross {}", name);
    }
    return is_stretch(cause_.part.kind) ? "traffic on " + name : name;
  }

  std::string circumstances() const {
    std::string text(text_.condition);
    const bool has_one_subject = !is_stretch(cause_.part.kind) && (!is_unplaced() || other_end() == nullptr);
    if (found_.has_direction && blame_.finding.direction && has_one_subject && text.empty()) {
      text += " " + when_going(cause_.direction);
    } else if (cause_.part.kind == PartKind::uplinks && found_.has_direction && cause_.direction != Direction::both) {
      text += cause_.direction == Direction::tx ? " on its way out" : " on its way in";
    }
    const std::size_t twins = inquiry_.flow(found_.flows.front()).plan.undirected ? 2 : 1;
    if (is_hop() && cause_.direction == Direction::both) {
      text.insert(0, " in both directions");
    }
    if (cause_.timing == Timing::at_times) {
      text +=
          fmt::format(", in {} of {} flows", found_.flows.size(), found_.flows.size() + cause_.good_samples / twins);
    } else if (is_stretch(cause_.part.kind)) {
      text += fmt::format(", in {}",
                          found_.flows.size() == 1 ? "its one flow" : fmt::format("all {} flows", found_.flows.size()));
    } else if (cause_.timing == Timing::since) {
      text += fmt::format(", from {:.1f} s into the run", inquiry_.flow(found_.flows.front()).started.count());
    }
    return text;
  }

  std::string repeatability() const {
    if (inquiry_.is_imported()) {
      return "Imported results cannot be retested.";
    }
    if (cause_.bad_retests == 0) {
      return cause_.good_retests > 0 ? "Its retests were good, so it comes and goes." : "No retest has confirmed it.";
    }
    return fmt::format("{} {} of {} with no other traffic.",
                       cause_.certainty == Certainty::confirmed ? "Confirmed by" : "Seen again in", cause_.bad_retests,
                       count_of(cause_.bad_retests + cause_.good_retests, "retest"));
  }

  std::string next_step() const {
    const Scope scope = blame_.finding.scope;
    const LinkIndex link = cause_.ends.empty() ? inquiry_.flow(found_.flows.front()).plan.sender.link
                                               : graph_.link_of(cause_.ends.front());
    const bool is_mapped = graph_.leaf_of(link) != no_set;
    if (!text_.remedy.empty()) {
      return std::string(text_.remedy);
    }
    if (is_unplaced() && !inquiry_.is_imported()) {
      return inquiry_.rail_of(link).size() < 3 ? "Run again with a third node, which will name the part."
             : is_mapped ? "Run again with another node of the same leaf switch, which tells the host's cable from the "
                           "uplinks. Do not drain the host before that."
                         : "Run again with --fabric-map, so that the link is tested against a partner on its own leaf "
                           "switch. Do not drain the host before that.";
    }
    if (is_stretch(cause_.part.kind)) {
      return fmt::format(
          "The links at the ends are fine. {} Do not drain a host.",
          is_mapped ? "Check the error counters, width and speed of the cables between these switches."
                    : "Run again with --fabric-map, which will name the switches, and check the cables between them.");
    }
    if (graph_.is_of_gpus(cause_.part)) {
      return "No cable is at fault. Check what these GPUs share: ACS and IOMMU settings, relaxed ordering in the "
             "adapters' firmware, and the GPU driver.";
    }
    const std::string step = hardware_next_step(inquiry_, {scope, std::nullopt, {link}});
    return cause_.timing == Timing::at_times && scope == Scope::link && !inquiry_.is_imported()
               ? fmt::format("Watch it with `--profile soak --link {}`, and rule out other load on the host. {}",
                             shell_words({inquiry_.record.link_id(link)}), step)
               : step;
  }

  void add_caveats() {
    std::vector<std::string>& evidence = blame_.finding.evidence;
    const RunRecord& record = inquiry_.record;
    if (cause_.is_population) {
      evidence.emplace_back("They shade into the other links with no gap, so no host is singled out.");
    } else if (cause_.part.kind == PartKind::leaf && !blame_.finding.part) {
      evidence.push_back(
          fmt::format("The harmed links are {}; a fabric map would name the switch.", name_links(record, cause_.ends)));
    }
    const auto has_unread_acs = [&](EndIndex end) {
      const auto [link, gpu, gid_index] = graph_.endpoint(end);
      return gpu && !record.node_of(link).virtual_machine &&
             record.node_of(link).gpus[*gpu].acs == AcsState::unreadable;
    };
    if (std::ranges::any_of(cause_.ends, has_unread_acs)) {
      evidence.emplace_back("ACS unreadable: run as root to see whether a bridge redirects this traffic");
    }
  }

  const Inquiry& inquiry_;
  const PartGraph& graph_;
  const FlowCause& found_;
  const Cause& cause_;
  const SymptomText& text_;
  Blame blame_;
};

Blame describe_congestion(const Inquiry& inquiry, const FlowDiagnosis& found, const Congestion& congestion) {
  Blame blame{{.code = FindingCode::congested, .scope = Scope::fabric, .cause_class = CauseClass::congestion}};
  Finding& finding = blame.finding;
  const bool is_loss = congestion.symptom == SymptomKind::loss;
  finding.summary =
      fmt::format("{} of {} flows {} with all rails loaded; those retested with no other traffic were good",
                  congestion.bad_flows, congestion.flows, is_loss ? "lost packets" : "slowed down");
  finding.next_step =
      is_loss ? "No cable is at fault. Check that the job's traffic class is lossless (PFC, ECN) on every switch."
              : "Nothing to repair: flows collide on the uplinks of healthy fabrics. Adaptive routing, or placing a "
                "job on fewer leaves, reduces it.";
  if (const auto& part = congestion.only_part) {
    finding.scope = scope_of(part->kind);
    finding.summary = fmt::format("On {}, {}", name_part(inquiry, *part), finding.summary);
    if (finding.scope == Scope::node) {
      finding.next_step = "No cable is at fault. Check the node's memory bandwidth and other load on it.";
    } else if (const std::string& name = inquiry.graph.group(part->set).name; !name.empty()) {
      finding.part = name;
    }
  }
  if (congestion.is_worse_than_approved) {
    finding.severity = Severity::suspect;
    finding.evidence.push_back(
        fmt::format("Under load, flows average {} of their rate in isolation; in the baseline they averaged {}",
                    percent(*found.loaded_share), percent(*inquiry.baseline->loaded_share)));
    finding.next_step =
        "This is worse than the baseline. Look for uplinks that are down, changed routing or congestion control, and "
        "other traffic. Do not drain a host.";
  }
  add_flow_evidence(inquiry, congestion.examples, finding);
  if (is_loss) {
    explain_loss_under_load(inquiry, congestion.examples, finding);
  }
  return blame;
}

}  // namespace

FindingCode code_of(SymptomKind symptom) {
  return text_of(symptom).code;
}

std::string_view remedy_of(SymptomKind symptom) {
  return text_of(symptom).remedy;
}

void describe_flows(Inquiry& inquiry, const FlowDiagnosis& found) {
  for (const FlowCause& cause : found.causes) {
    inquiry.blames.push_back(CauseWriter(inquiry, cause).write());
  }
  for (const Congestion& congestion : found.congestion) {
    inquiry.blames.push_back(describe_congestion(inquiry, found, congestion));
  }
}

}  // namespace fabric_probe
