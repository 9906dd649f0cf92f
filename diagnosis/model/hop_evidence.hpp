#pragma once

#include <optional>
#include <span>
#include <vector>

#include "diagnosis/model/symptom.hpp"
#include "support/index_lists.hpp"

namespace fabric_probe {

/// One symptom's samples, filed by the hops between switches that they are known to cross.
class HopEvidence {
 public:
  HopEvidence(const PartGraph& graph, const Symptom& symptom);

  /// A symptom with no direction also meets the hops of a flow's acknowledgements.
  std::vector<HopIndex> hops_of(const Sample& seen) const;
  bool crosses(const Sample& seen, HopIndex hop) const;
  /// With its data, as opposed to its acknowledgements.
  bool is_sent_across(const Sample& seen, HopIndex hop) const;
  /// In time order.
  std::span<const SampleIndex> samples_across(HopIndex hop) const { return samples_across_[hop]; }
  /// All of its packets crossed the hops of its one route, so it clears them if it is good.
  bool has_one_route(const Sample& seen) const;
  /// Nothing is known of the way by which it entered or left the hop's leaf.
  bool may_cross(const Sample& seen, HopIndex hop) const;

  struct Control {
    Level level;  // the worst quarter of them aside
    double typical_harm = 0;
    bool was_retested = false;
  };
  /// What flows that avoid `suspect` show on the hop's alternatives. Absent where it has none.
  std::optional<Control> control_of(HopIndex hop, HopIndex suspect) const;

 private:
  const Wiring& wiring_;
  const PartGraph& graph_;
  const Symptom& symptom_;
  IndexLists samples_across_;
};

}  // namespace fabric_probe
