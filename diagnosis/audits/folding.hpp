#pragma once

// Turns what an audit saw on many links or nodes into few findings and gaps.

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diagnosis/audits/audit_view.hpp"
#include "diagnosis/audits/audits.hpp"

namespace fabric_probe {

/// Where the cause of a symptom can lie. One inside a host is never laid on a network switch.
enum class SymptomSite { cable, host, gpu };

/// What one link shows.
struct LinkSymptom {
  std::string statement;  // follows the link's id: "is down"
  std::vector<std::string> evidence;
  std::optional<std::string> part;  // links of one node that name the same part share a finding
};

struct SymptomWording {
  FindingCode code;
  CauseClass cause_class;
  Severity severity;
  SymptomSite site = SymptomSite::cable;
  std::string_view plural;  // follows "16 links": "are down"
  std::string_view next_step;
  std::string_view wide_next_step;                 // for a switch, a rail or the fabric
  std::function<LinkSymptom(LinkIndex)> describe;  // asked only of the links that a finding quotes
};

Blame blame_symptom(const AuditView& view, const LinkGroup& group, const SymptomWording& wording);

/// The places that explain the symptomatic links. `judged`, in order, could have shown it, and includes them.
std::vector<LinkGroup> symptom_places(const AuditView& view, std::span<const LinkIndex> symptomatic,
                                      std::span<const LinkIndex> judged, const SymptomWording& wording);

/// One finding for each of those places.
void report_symptom(const AuditView& view, std::span<const LinkIndex> symptomatic, std::span<const LinkIndex> judged,
                    const SymptomWording& wording, Audit& audit);

/// Appends the node unless it is the last one there.
void note_node(std::vector<NodeIndex>& nodes, NodeIndex node);

/// "n1, n2, n3, n4 and 5 more", or "all 48 nodes".
std::string name_nodes(const AuditView& view, std::span<const NodeIndex> nodes);

/// Places the finding on these hosts, or on the fabric where they are all the nodes, and names them in its summary.
Blame blame_nodes(const AuditView& view, std::span<const NodeIndex> nodes, Finding finding);

/// Gaps on one subject, one for each reason.
class GapFold {
 public:
  explicit GapFold(std::string subject, bool expected = false) : subject_(std::move(subject)), expected_(expected) {}

  /// Add nodes in order. `item` is the port, GPU or counter, where there is one.
  void add(std::string_view reason, NodeIndex node, std::string_view item = {});
  void report(const AuditView& view, Audit& audit) const;

 private:
  struct Entry {
    std::vector<NodeIndex> nodes;
    std::vector<std::string> items;
    bool more_items = false;
  };

  std::string subject_;
  bool expected_;
  std::map<std::string, Entry, std::less<>> by_reason_;
};

/// "mlx5_3:1".
std::string port_label(const PortInventory& port);

}  // namespace fabric_probe
