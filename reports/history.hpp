#pragma once

#include <iosfwd>

#include "record/history.hpp"
#include "reports/reports.hpp"

namespace fabric_probe {

void write_history_table(std::ostream& out, const History& history, const TableOptions& options);

/// The shape of every verdict, with one more key: "history".
void write_history_json(std::ostream& out, const History& history);

/// One row per link.
void write_history_csv(std::ostream& out, const History& history);

/// The metrics of the result, and of the open faults and the ages.
void write_history_metrics(std::ostream& out, const History& history);

void write_history_page(std::ostream& out, const History& history);

/// "3 h" or "12 d" since that run began, or "never".
std::string age_text(const History& history, std::optional<RunIndex> run);

/// "decaying (gpu rate, light), repeat offender".
std::string trend_text(const LinkHistory& link);

}  // namespace fabric_probe
