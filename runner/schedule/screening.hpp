#pragma once

#include <cstddef>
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

/// The links that a survey need not meet again, since each of their flows would only wait for a time-out.
class DeadLinks {
 public:
  void note(const FlowSample& flow);
  /// It has carried nothing, with two partners that work with others.
  bool contains(LinkIndex link) const;

 private:
  struct Meetings {
    bool has_worked = false;
    std::vector<LinkIndex> silent_partners;
  };

  std::vector<Meetings> links_;
};

}  // namespace fabric_probe
