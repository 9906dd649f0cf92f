#include "reports/archive.hpp"

#include "reports/ticket/ticket.hpp"

namespace fabric_probe {

void write_ticket_archive(std::ostream& out, const Ticket& ticket) {
  std::vector<ArchiveEntry> entries;
  for (const TicketFile& file : ticket.files) {
    entries.push_back({ticket.folder + '/' + file.name, file.text});
  }
  write_archive(out, entries, ticket.dated);
}

}  // namespace fabric_probe
