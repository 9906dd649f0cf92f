#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "diagnosis/layout.hpp"

// A pre-job survey screens with short flows, and leaves long ones to the retests of what is in doubt.

namespace fabric_probe {

/// How long the survey's flows last at first. It is the full duration where the run does not screen.
Seconds screening_duration(const RunRecord& record, const Layout& layout);

/// By then each link has two samples in each direction.
inline constexpr std::size_t rounds_to_measure_noise = 4;

/// Whether the flows so far scatter too widely to show a link that is only just slow.
bool is_too_noisy_to_screen(const RunRecord& record);

/// Knows which scheduled flows would only wait for another time-out.
class DeadLinks {
 public:
  void note(const FlowSample& flow);
  /// One end has carried nothing, either with this partner both ways, or with two partners that work with others.
  bool rule_out(const FlowPlan& plan) const;

 private:
  struct Meetings {
    bool has_worked = false;
    std::map<LinkIndex, int> silences;  // by partner
  };

  bool is_dead(LinkIndex link, LinkIndex partner) const;

  std::vector<Meetings> links_;
};

}  // namespace fabric_probe
