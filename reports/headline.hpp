#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "record/result.hpp"
#include "reports/reports.hpp"
#include "reports/terminal_text.hpp"

// The table's own wording, for the other reports.

namespace fabric_probe {

struct Headline {
  std::string news;    // "1 of 384 links degraded"
  std::string extent;  // "(48 nodes, 8 rails, 7.2 s)"
};

Headline headline_of(const RunResult& result);

/// "n7:mlx5_3:1", "switch leaf3-0"; empty where the place is unknown.
std::string place_of(const Finding& finding);

/// Follows the label "Candidates"; empty where the finding names one part.
std::string candidates_text(const Finding& finding);

/// "leaf3-0:p35 -> spine3-2:p1", with "<->" where both directions are harmed; empty where it is no switch link.
std::string ends_text(const Finding& finding);

/// "leaf3-0:p35 (10.1.2.1)"; "unknown" where nothing is known of it.
std::string end_text(const SwitchLinkEnd& end);

/// "rack R12, label A-0417".
std::string labels_text(const std::vector<PlanLabel>& labels);

/// "lossy:tx".
std::string code_and_direction(const Finding& finding);

/// Also true of a run whose verdict is a fault.
bool left_something_untested(const RunResult& result);

struct CaptionedLine {
  std::string label;
  std::string text;
};

/// With the error-rate bound of a soak. Empty where no flow crossed a cable.
std::vector<CaptionedLine> sensitivity_and_coverage_lines(const RunResult& result);

/// The verdict, then a body in place of the tables of links, then the findings and gaps.
void write_table_around(std::ostream& out, const RunResult& result, const TableOptions& options,
                        const std::function<void(TerminalText&)>& write_body);

}  // namespace fabric_probe
