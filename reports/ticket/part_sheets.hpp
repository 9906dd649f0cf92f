#pragma once

#include <map>

#include "reports/ticket/sheet.hpp"

namespace fabric_probe {

/// "15 ok, 1 degraded".
std::string status_counts_text(const std::map<LinkStatus, std::size_t>& counts);

/// The sheets that every part has. A kind of part says what it is, and adds its own evidence.
class PartTicket {
 public:
  PartTicket(const RunRecord& run, const RunResult& judged, const TicketRequest& asked, Redactor* redactor)
      : record(run), result(judged), request(asked), part(*asked.part), redactor_(redactor) {}
  virtual ~PartTicket() = default;

  std::vector<TicketFile> files();

 protected:
  virtual std::string title() const = 0;
  virtual void write_identity(Sheet& sheet) const = 0;
  virtual void add_evidence() = 0;
  virtual std::vector<Uncollected> gaps() const = 0;

  void add_file(const char* name, const std::function<void(Sheet&)>& write);
  std::string cables_of_switch_text(const std::string& name) const;
  void write_cables_of_switch(Sheet& sheet, const std::string& name) const;
  void add_switch_counters(const std::vector<SwitchLinkEnd>& ports);
  static Uncollected unread_switch_counters();
  bool is_on_switch(LinkIndex link, const std::string& name) const;

  const RunRecord& record;
  const RunResult& result;
  const TicketRequest& request;
  const TicketPart& part;

 private:
  Redactor* redactor_;
  std::vector<TicketFile> files_;
};

std::vector<TicketFile> switch_link_ticket_files(const RunRecord& record, const RunResult& result,
                                                 const TicketRequest& request, Redactor* redactor);
std::vector<TicketFile> switch_ticket_files(const RunRecord& record, const RunResult& result,
                                            const TicketRequest& request, Redactor* redactor);
std::vector<TicketFile> missing_device_ticket_files(const RunRecord& record, const RunResult& result,
                                                    const TicketRequest& request, Redactor* redactor);

}  // namespace fabric_probe
