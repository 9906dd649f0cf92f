#include "reports/ticket/ticket.hpp"

#include <fmt/format.h>
#include <nettle/sha2.h>

#include <algorithm>
#include <array>
#include <set>

#include "record/far_end.hpp"
#include "record/switch_sweep.hpp"
#include "reports/ticket/part_ticket.hpp"
#include "reports/ticket/sheet.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

struct NamedSheet {
  const char* name;
  void (*write)(Sheet&, const TicketCase&);
};

constexpr auto ticket_sheets = std::to_array<NamedSheet>({{"summary.txt", write_summary_sheet},
                                                          {"findings.txt", write_findings_sheet},
                                                          {"identity.txt", write_identity_sheet},
                                                          {"partners.txt", write_partners_sheet},
                                                          {"flows.txt", write_flows_sheet},
                                                          {"counters.txt", write_counters_sheet},
                                                          {"physical.txt", write_physical_sheet},
                                                          {"kernel-log.txt", write_kernel_log_sheet},
                                                          {"not-collected.txt", write_gaps_sheet}});

/// Hosts and switches, and the names that stand for one.
std::vector<std::string> names_to_hide(const RunRecord& record, const RunResult& result, const TicketRequest& request) {
  std::set<std::string> names = switch_names_in(result);
  names.insert({request.physical_host, request.instance_id});
  const auto add_switch = [&](const std::optional<SwitchPort>& place) {
    names.insert(place ? place->switch_name : "");
  };
  for (const NodeInventory& node : record.nodes) {
    names.insert(node.host);
    for (const PortInventory& port : node.ports) {
      add_switch(port.neighbour);
    }
  }
  for (const Link& link : record.links) {
    add_switch(link.switch_port);
  }
  for (const TakenSnapshot& taken : record.snapshots) {
    for (const PortSnapshot& port : taken.snapshot.ports) {
      add_switch(port.far_end ? port.far_end->place : std::nullopt);
    }
  }
  for (const auto& sweep : record.switch_sweeps) {
    for (const SweptNode& node : sweep->nodes) {
      names.insert(node.name);
    }
  }
  if (const auto& baseline = record.header.baseline) {
    for (const BaselineLink& link : baseline->links) {
      names.insert(link.host);
    }
  }
  for (const std::string& id : record.header.settings.only_links) {
    names.insert(id.substr(0, id.find_first_of(":/")));
  }
  names.erase("");
  return {names.begin(), names.end()};
}

/// Letters, digits, '-' and '_' only, so that no name can leave its folder or need quoting.
std::string member_name_from(std::string_view text) {
  constexpr std::size_t longest = 48;
  constexpr std::string_view kept = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  std::string name(text.substr(0, longest));
  std::ranges::replace_if(name, [&](char letter) { return kept.find(letter) == std::string_view::npos; }, '-');
  return name;
}

std::string sha256_text(std::string_view bytes) {
  sha256_ctx context{};
  sha256_init(&context);
  sha256_update(&context, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  sha256_digest(&context, digest.size(), digest.data());
  std::string text;
  for (const std::uint8_t byte : digest) {
    text += fmt::format("{:02x}", byte);
  }
  return text;
}

std::string unmeasured_mark(Source source) {
  if (source == Source::measured) {
    return "";
  }
  return fmt::format("{}: fabric-probe measured no hardware for this ticket. It is not evidence for a return.\n",
                     source == Source::simulated ? "SIMULATED" : "IMPORTED");
}

/// Each tool's output is a file of its own, and the commands go in another, so that nothing is added to the output.
void add_tool_outputs(std::vector<TicketFile>& files, const TicketCase& ticket, Redactor* redactor) {
  Sheet commands(redactor);
  commands.line(redactor != nullptr ? "Vendor tools' output, with names and addresses replaced"
                                    : "Vendor tools' output, unedited");
  std::size_t count = 0;
  for (const PortSnapshot* port : {ticket.before, ticket.after}) {
    if (port == nullptr || !port->physical) {
      continue;
    }
    for (const ToolOutput& output : port->physical->outputs) {
      const std::string name = fmt::format("tools/output-{}.txt", ++count);
      commands.line(
          fmt::format("{}, {} the load: {}", name, port == ticket.after ? "after" : "before", output.command));
      Sheet sheet(redactor);
      sheet.verbatim(output.text);
      files.push_back({name, sheet.text()});
    }
  }
  if (count > 0) {
    files.push_back({"tools/commands.txt", commands.text()});
  }
}

std::vector<TicketFile> link_ticket_files(const TicketCase& facts, Redactor* redactor) {
  std::vector<TicketFile> files;
  for (const NamedSheet& named : ticket_sheets) {
    Sheet sheet(redactor);
    named.write(sheet, facts);
    files.push_back({named.name, sheet.text()});
  }
  add_tool_outputs(files, facts, redactor);
  return files;
}

}  // namespace

Ticket make_ticket(const RunRecord& record, const RunResult& result, const TicketRequest& request) {
  const auto redactor = request.redact ? std::make_unique<Redactor>(names_to_hide(record, result, request)) : nullptr;
  const Source source = record.header.source;
  const std::string id = request.part ? request.part->id : result.links.at(request.link).id;
  Ticket ticket{.dated = record.header.started,
                .files = request.part ? part_ticket_files(record, result, request, redactor.get())
                                      : link_ticket_files(TicketCase(record, result, request), redactor.get())};
  if (redactor) {
    ticket.files.front().text += "Redacted: names and addresses are aliases, the same in every file.\n";
  }

  const std::string mark = unmeasured_mark(source);
  std::string checksums = mark.empty() ? "" : "# " + mark;
  for (TicketFile& file : ticket.files) {
    file.text.insert(0, mark);
    checksums += fmt::format("{}  {}\n", sha256_text(file.text), file.name);
  }
  ticket.files.push_back({"SHA256SUMS", checksums});
  ticket.folder = fmt::format("{}ticket-{}", mark.empty() ? "" : fmt::format("{}-", name_of(source)),
                              member_name_from(redactor ? redactor->redact(id) : id));
  return ticket;
}

}  // namespace fabric_probe
