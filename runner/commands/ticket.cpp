#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <system_error>

#include "diagnosis/baselines.hpp"
#include "diagnosis/check_command.hpp"
#include "diagnosis/decisions.hpp"
#include "diagnosis/diagnose.hpp"
#include "diagnosis/repair.hpp"
#include "diagnosis/repair_list.hpp"
#include "diagnosis/ticket_parts.hpp"
#include "record/journal.hpp"
#include "record/link_evidence.hpp"
#include "record/stored_files.hpp"
#include "reports/ticket/ticket.hpp"
#include "runner/commands/command.hpp"
#include "runner/options/chosen_map.hpp"
#include "runner/options/command_line.hpp"
#include "runner/options/values.hpp"
#include "runner/run/saved_runs.hpp"
#include "support/output_file.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t longest_ticket_detail = 255;

CommandSyntax ticket_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe ticket",
      .usage =
          "fabric-probe ticket [RUN] --link ID --out FILE.tar.gz [options]\n       fabric-probe ticket [RUN] --part ID "
          "--out FILE.tar.gz [options]",
      .summary =
          "Prints a one-page summary of one part to paste into an RMA or support ticket, and packs it with\n"
          "the evidence. It reads only the saved run; the default is the latest. It recommends a return only\n"
          "for a confirmed hardware fault in that part, and otherwise says why not.",
      .flags = {{"link", "ID", "the link, as host:device:port"},
                {"part", "ID", "a finding's part: a switch link, a switch, or a missing adapter (HOST:PART)"},
                {"out", "FILE", "the tar.gz to write"},
                {"redact", "", "replace host names, switch names, addresses and labels in every file"},
                {"physical-host", "NAME", "for a cloud's ticket: the machine under the instance"},
                {"instance-id", "ID", "for a cloud's ticket: the instance"},
                {"category", "TEXT", "for a cloud's ticket: the provider's category of fault"}},
      .most_operands = 1,
      .examples =
          "  fabric-probe ticket --link n7:mlx5_3:1 --out n7.tar.gz\n"
          "  fabric-probe ticket runs/monday --link n7:mlx5_3:1 --out rma.tar.gz --redact\n"
          "  fabric-probe ticket --part leaf3-0/2 --out uplink.tar.gz\n"
          "After the repair: mpirun fabric-probe --per-link --link n7:mlx5_3:1 --since runs/monday"};
  syntax.add_flags({setting_flags({"fabric-map", "node-name-map"})});
  return syntax;
}

std::string needed_ticket_flag(const CommandLine& line, std::string_view flag, std::string_view what) {
  std::string value = line.value(flag).value_or("");
  if (value.empty()) {
    throw InputError(fmt::format("--{}", flag), fmt::format("is needed: {} (see 'fabric-probe ticket --help')", what));
  }
  return value;
}

std::string ticket_detail(const CommandLine& line, std::string_view flag) {
  std::string value(trim(line.value(flag).value_or("")));
  if (value.size() > longest_ticket_detail) {
    throw InputError(fmt::format("--{}", flag), fmt::format("is longer than {} bytes", longest_ticket_detail));
  }
  return value;
}

InputError unknown_ticket_link(const RunResult& result, const std::string& id) {
  const std::string host = to_lower(split(id, ':').front());
  std::vector<std::string> all;
  std::vector<std::string> on_host;
  std::vector<std::string> blamed;
  for (const LinkResult& link : result.links) {
    all.push_back(link.id);
    if (to_lower(link.host) == host) {
      on_host.push_back(link.id);
    }
    if (link.status >= LinkStatus::suspect) {
      blamed.push_back(link.id);
    }
  }
  std::string near = on_host.empty() ? suggest_nearest(id, all) : "; that host has " + list_some(on_host, 8);
  if (near.empty() && !all.empty()) {
    near = blamed.empty() ? "; it has " + list_some(all) : "; it blames " + list_some(blamed);
  }
  return {"--link", fmt::format("the run has no link '{}'{}", id, near)};
}

const BaselineLink* approved_ticket_link(const RunRecord& record, LinkIndex link) {
  const auto& baseline = record.header.baseline;
  return baseline && !baseline_mismatch(record.header) ? match_baseline(record, *baseline)[link].own : nullptr;
}

void ask_about_link(TicketRequest& request, const RunRecord& record, const RunResult& result, LinkIndex link) {
  request.link = link;
  request.decision = decide_return(record, result, link);
  request.approved = approved_ticket_link(record, link);
  request.check = CheckCommands(result, &record).of_link(result.links[link].id, request.decision.grounds);
}

void ask_about_part(TicketRequest& request, const RunRecord& record, const RunResult& result, const TicketPart& part) {
  request.part = part;
  request.decision = decide_part_return(result, part);
  const CheckCommands checks(result, &record);
  if (part.cable != nullptr) {
    const SwitchLink& link = part.cable->link;
    request.check = checks.of_switch_link(part.id, std::array{link.one_end, link.other_end}, part.findings);
  } else {
    request.check =
        part.kind == RepairKind::network_switch ? checks.of_switch(part.id) : checks.of_finding(*part.findings.front());
  }
}

/// The links behind a GPU or a bridge that a finding names as "PART" or "HOST:PART".
std::vector<std::string> links_behind_part(const RunResult& result, const std::string& id) {
  std::vector<std::string> links;
  for (const Finding& finding : result.findings) {
    const bool named = finding.part && (finding.part == id ||
                                        (finding.hosts.size() == 1 && finding.hosts[0] + ":" + *finding.part == id));
    if (named && !finding.links.empty() && std::ranges::count(links, finding.links.front()) == 0) {
      links.push_back(finding.links.front());
    }
  }
  return links;
}

InputError unknown_ticket_part(const RunResult& result, const std::string& id) {
  std::vector<std::string> known = blamed_parts(result);
  const std::string blamed = known.empty() ? "" : "; it blames " + list_some(known, 8);
  for (const SwitchLinkResult& judged : result.switch_links) {
    known.push_back(judged.link.id);
  }
  return {"--part", fmt::format("the run has no switch link, switch or missing device '{}'{}", id,
                                blamed.empty() ? suggest_nearest(id, known) : blamed)};
}

/// Either flag takes any kind of id, since a user has no reason to know the difference.
void choose_ticket_subject(TicketRequest& request, const RunRecord& record, const RunResult& result,
                           const std::string& id, bool given_as_part) {
  if (const auto link = link_with_id(record, id)) {
    ask_about_link(request, record, result, *link);
    return;
  }
  std::vector<TicketPart> parts = parts_named(result, id);
  std::vector<std::string> meanings = links_behind_part(result, id);
  const Finding* const missing = finding_on_absent_link(record, result, id);
  if (parts.empty() && meanings.empty() && missing != nullptr && !given_as_part) {
    parts = parts_named(result, missing->hosts.front());
  }
  if (parts.size() == 1 && (meanings.empty() || parts.front().kind != RepairKind::missing_device)) {
    ask_about_part(request, record, result, parts.front());
    return;
  }
  if (const auto link = parts.empty() && meanings.size() == 1 ? link_with_id(record, meanings.front()) : std::nullopt) {
    ask_about_link(request, record, result, *link);
    return;
  }
  std::ranges::transform(parts, std::back_inserter(meanings), &TicketPart::id);
  if (meanings.size() > 1) {
    throw InputError(given_as_part ? "--part" : "--link",
                     fmt::format("'{}' is on several hosts; name one of {}", id, list_some(meanings, 8)));
  }
  throw given_as_part ? unknown_ticket_part(result, id) : unknown_ticket_link(result, id);
}

}  // namespace

ExitCode ticket_command(Arguments arguments) {
  const CommandSyntax syntax = ticket_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  if (line.has("link") && line.has("part")) {
    throw InputError("--part", "cannot be combined with --link: a ticket is about one thing");
  }
  const std::string id = line.has("part")
                             ? needed_ticket_flag(line, "part", "the part that the ticket is about")
                             : needed_ticket_flag(line, "link", "the link that the ticket is about, or else --part");
  const std::string out = needed_ticket_flag(line, "out", "the tar.gz to write");
  TicketRequest request{.physical_host = ticket_detail(line, "physical-host"),
                        .instance_id = ticket_detail(line, "instance-id"),
                        .category = ticket_detail(line, "category"),
                        .redact = line.has("redact")};
  const auto journal = journal_of(line.operands().empty() ? std::nullopt : std::optional(line.operands().front()));
  if (std::error_code absent; equivalent(journal, out, absent)) {
    throw InputError("--out", fmt::format("{} is the run's own record", out));
  }
  const auto map = read_chosen_map(configure(line, ConfigFile{}));
  RunRecord record = read_journal(journal);
  if (map) {
    apply_map(*map, record);
  }
  const RunResult result = diagnose(record);
  choose_ticket_subject(request, record, result, id, line.has("part"));
  if (request.decision.hardware_fault_confirmed) {
    request.trials = trials_for(*request.decision.grounds.front());
  }
  const Ticket ticket = make_ticket(record, result, request);
  try {
    write_atomically(out, [&](std::ostream& stream) { write_ticket_archive(stream, ticket); });
  } catch (const std::system_error& error) {
    throw InputError("--out", fmt::format("cannot write {}: {}", out, error.code().message()));
  }
  std::cout << ticket.files.front().text;
  return ExitCode::healthy;
}

}  // namespace fabric_probe
