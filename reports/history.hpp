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

void write_history_page(std::ostream& out, const History& history);

}  // namespace fabric_probe
