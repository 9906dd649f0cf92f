#pragma once

#include <optional>
#include <string>

#include "diagnosis/baselines.hpp"
#include "probes/sim/wiring.hpp"
#include "tests/bench/accuracy_layout.hpp"

namespace fabric_probe::bench {

struct UplinkCase {
  Layout layout;
  sim::CableId cable;
  Direction direction = Direction::tx;
  FindingCode code = FindingCode::lossy;
  std::string scenario;
};

struct UplinkGrade {
  bool named = false;  // by the one finding, with its code and its ends in order
  bool confirmed = false;
  bool noticed = false;
  bool wrong_part = false;  // a finding names a cable or switch, or gives candidates, that the fault is not in
  bool blames_a_host = false;
  std::optional<bool> voted;  // absent where no route was traced
  Seconds elapsed{0};
  std::string answer;  // the scenario and findings
};

UplinkGrade grade_uplink_run(const UplinkCase& labelled, const JudgedRun& run);

}  // namespace fabric_probe::bench
