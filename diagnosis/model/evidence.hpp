#pragma once

#include <optional>
#include <span>
#include <vector>

#include "diagnosis/model/hop_evidence.hpp"
#include "diagnosis/model/symptom.hpp"
#include "support/index_lists.hpp"

namespace fabric_probe {

/// The most harm that one direction of an end can have, going by its own samples.
struct EndState {
  Level level;             // no weight where no sample shows the end
  double steady_harm = 0;  // over the whole run, where `level` holds only from `onset`
  SampleIndex onset = 0;   // above 0 where it was good at first, and has been bad with several partners since
  std::optional<SampleIndex> last_good;

  bool is_judged() const { return level.weight > 0; }
};

enum class Load { any, loaded_only };

/// One symptom's samples, filed by end and weighed against the healthy population of the same run.
class Evidence {
 public:
  /// `repeatable`: the samples are in time order, and a bad one can be retested and so need not be taken at its word.
  Evidence(const PartGraph& part_graph, const Symptom& its_symptom, bool repeatable);

  const Sample& sample(SampleIndex index) const { return symptom.samples[index]; }
  /// In time order. Those of a link include those of its GPUs.
  std::span<const SampleIndex> samples_at(EndIndex end) const { return samples_at_[end]; }
  bool uses_gpu(const Sample& seen) const {
    return graph.is_gpu(seen.route.ends[0]) || graph.is_gpu(seen.route.ends[1]);
  }

  /// Half the tolerance: from here on, harm needs an explanation, though it may not be worth a finding.
  double noticeable_harm(bool of_gpus) const { return symptom.tolerance(of_gpus).one / 2; }
  bool is_bad(const Sample& seen) const { return seen.harm >= noticeable_harm(uses_gpu(seen)); }
  /// Bad enough to count against a route, which has only this sample to show for it.
  bool is_gross(const Sample& seen) const;
  /// The evidence of a bad sample against health; 0 for a good one.
  double surprise(SampleIndex index) const { return surprise_[index]; }
  /// An earlier sample took the same route through the switches, so this one is no new draw among the routes.
  bool repeats_route(SampleIndex index) const;

  /// Whether the sample could have shown harm at this end in this direction.
  bool shows(const Sample& seen, EndIndex end, Direction direction) const;
  bool crosses(const Sample& seen, const Part& part, Direction direction) const;
  /// Whether a flow with `partner` can show all that `end` should reach.
  bool is_as_fast(EndIndex partner, EndIndex end) const;

  EndState state(EndIndex end, Direction direction, Load load = Load::any) const;
  bool is_harmed(EndIndex end, const EndState& state) const {
    return state.is_judged() && state.level.harm >= noticeable_harm(graph.is_gpu(end));
  }
  bool is_harmed(EndIndex end, FlowRole role) const { return is_harmed(end, state(end, direction_of(role))); }
  /// The end that a sample of `end` has at its other side.
  EndIndex partner_in(const Sample& seen, EndIndex end) const;

  bool is_repeatable() const { return repeatable_; }

  const PartGraph& graph;
  const Symptom& symptom;
  HopEvidence hops;

 private:
  double headroom(const Sample& seen, EndIndex end) const;
  EndState measure(EndIndex end, Direction direction, Load load) const;
  void look_for_onset(EndIndex end, std::span<const SampleIndex> shown, EndState& state) const;
  void weigh_samples();

  bool repeatable_;
  IndexLists samples_at_;
  std::vector<std::array<EndState, 2>> states_;  // by end, then FlowRole
  std::vector<float> surprise_;
  mutable std::vector<SampleIndex> shown_;  // scratch space
  mutable std::vector<Level> levels_;
};

}  // namespace fabric_probe
