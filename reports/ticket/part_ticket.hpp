#pragma once

#include <vector>

#include "reports/redaction.hpp"
#include "reports/ticket/ticket.hpp"

namespace fabric_probe {

/// The files of a ticket for `request.part`, the summary first. With no redactor, names stay.
std::vector<TicketFile> part_ticket_files(const RunRecord& record, const RunResult& result,
                                          const TicketRequest& request, Redactor* redactor);

}  // namespace fabric_probe
