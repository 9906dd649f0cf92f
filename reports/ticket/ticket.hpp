#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "record/decisions.hpp"
#include "record/repair_list.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

struct TicketRequest {
  LinkIndex link = 0;
  std::optional<TicketPart> part;  // in place of the link
  ReturnDecision decision;
  TrialPlan trials;                        // where a hardware fault is confirmed
  std::vector<std::string> check;          // the command that tests it again
  const BaselineLink* approved = nullptr;  // this port in the run's baseline, where that applied
  // What a cloud's support asks for; empty where not given.
  std::string physical_host;
  std::string instance_id;
  std::string category;
  bool redact = false;
};

struct TicketFile {
  std::string name;
  std::string text;
};

struct Ticket {
  std::string folder;  // that the archive unpacks into
  UtcTime dated;
  std::vector<TicketFile> files;  // the summary first, the checksums last
};

/// `result` is the record's own. The same arguments always give the same ticket.
Ticket make_ticket(const RunRecord& record, const RunResult& result, const TicketRequest& request);

/// As a tar.gz. Throws std::runtime_error.
void write_ticket_archive(std::ostream& out, const Ticket& ticket);

}  // namespace fabric_probe
