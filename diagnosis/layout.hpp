#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "record/run_record.hpp"

namespace fabric_probe {

/// Whether a link takes part in the probe.
enum class ProbeEligibility : std::uint8_t { probed, inactive, no_rc, busy, not_asked };

/// Which links take part and how near they are to each other. The schedule and diagnosis share this one view.
struct Layout {
  explicit Layout(const RunRecord& record);

  bool same_leaf(LinkIndex a, LinkIndex b) const { return leaf[a] && leaf[a] == leaf[b]; }
  bool on_different_leaves(LinkIndex a, LinkIndex b) const { return leaf[a] && leaf[b] && leaf[a] != leaf[b]; }
  bool is_cable_gpu(const FlowEndpoint& end) const { return end.gpu && end.gpu == cable_gpu[end.link]; }

  std::vector<ProbeEligibility> eligibility;       // by link
  std::vector<bool> asked_for;                     // by link: named by --link
  std::vector<std::string> asked_switch_links;     // ids named by --link
  std::vector<std::optional<std::uint32_t>> leaf;  // by link; absent without a map
  std::uint32_t leaf_count = 0;
  /// Each rail's probed links. Neighbours in the list have the same rate and share a leaf where they can; without a
  /// map, host names stand in for nearness.
  std::vector<std::vector<LinkIndex>> rails;
  std::vector<std::uint32_t> position;  // by link: its place in that list
  /// By link: the GPU from whose memory its cable is tested, where host memory cannot fill it. Absent for most.
  std::vector<std::optional<GpuIndex>> cable_gpu;
};

/// Whether the map has a switch link with this id, or it has the form that traces give one.
bool names_a_switch_link(const RunRecord& record, std::string_view id);

/// The GPUs whose memory this link can be probed from; none under `--memory host`.
std::vector<GpuIndex> usable_gpus(const RunRecord& record, LinkIndex link);

/// How long the survey's flows lasted; the longer, where it began again after screening.
Seconds survey_duration(const RunRecord& record);

/// Without a map, this many neighbours on a rail may well share a leaf.
inline constexpr std::uint32_t usual_leaf_size = 16;

/// How many partners each link meets in each direction before a job.
inline constexpr std::size_t survey_partners = 3;

}  // namespace fabric_probe
