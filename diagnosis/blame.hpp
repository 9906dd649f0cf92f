#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "diagnosis/model/parts.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// A finding, with the links that it bears on.
struct Blame {
  /// `links` and `hosts` may be left empty: they are then filled in from `culprits`.
  Finding finding;
  std::vector<LinkIndex> culprits;  // where the cause lies; empty for a switch, rail or fabric
  std::vector<LinkIndex> affected;  // suffer from it, and are not to blame
  bool is_measured_in_gpus = false;
  bool may_be_a_culprit = false;  // of a path: one of its links may itself be the cause

  /// The links that show it.
  const std::vector<LinkIndex>& links() const { return culprits.empty() ? affected : culprits; }
};

/// Links with one symptom that one cause can explain.
struct LinkGroup {
  Scope scope = Scope::link;
  std::optional<std::string> part;  // the switch's name, or "rail N"
  std::vector<LinkIndex> links;

  bool wider_than_a_host() const { return scope >= Scope::network_switch; }
};

/// The views point into the record.
std::vector<LinkPlace> link_places(const RunRecord& record);

Scope scope_of(PartKind kind);

/// The fewest parts that explain a state read from some links. `judged` are all the links that could have shown it,
/// `symptomatic` among them.
std::vector<LinkGroup> group_by_place(const RunRecord& record, std::span<const LinkIndex> symptomatic,
                                      std::span<const LinkIndex> judged);

/// Starts a finding on a group: its scope and part, with the links as culprits, or as victims of a wider cause.
Blame blame_group(const LinkGroup& group, FindingCode code, CauseClass cause_class, Severity severity);

/// The subject of a summary: "n7:mlx5_3:1", "node n7", "switch leaf3-0", "rail 3" or "the whole fabric".
std::string name_group(const RunRecord& record, const LinkGroup& group);

}  // namespace fabric_probe
