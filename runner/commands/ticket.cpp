#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <system_error>

#include "diagnosis/baselines.hpp"
#include "diagnosis/decisions.hpp"
#include "diagnosis/diagnose.hpp"
#include "diagnosis/repair.hpp"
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
      .usage = "fabric-probe ticket [RUN] --link ID --out FILE.tar.gz [options]",
      .summary =
          "Prints a one-page summary of one link to paste into an RMA or support ticket, and packs it with\n"
          "the evidence. It reads only the saved run; the default is the latest. It recommends a return only\n"
          "for a confirmed hardware fault in that link, and otherwise says why not.",
      .flags = {{"link", "ID", "the link, as host:device:port"},
                {"out", "FILE", "the tar.gz to write"},
                {"redact", "", "replace host names, switch names and addresses in every file"},
                {"physical-host", "NAME", "for a cloud's ticket: the machine under the instance"},
                {"instance-id", "ID", "for a cloud's ticket: the instance"},
                {"category", "TEXT", "for a cloud's ticket: the provider's category of fault"}},
      .most_operands = 1,
      .examples =
          "  fabric-probe ticket --link n7:mlx5_3:1 --out n7.tar.gz\n"
          "  fabric-probe ticket runs/monday --link n7:mlx5_3:1 --out rma.tar.gz --redact\n"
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

}  // namespace

ExitCode ticket_command(Arguments arguments) {
  const CommandSyntax syntax = ticket_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  const std::string id = needed_ticket_flag(line, "link", "the link that the ticket is about");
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
  const auto link = link_with_id(record, id);
  if (const Finding* const missing = finding_on_absent_link(record, result, id)) {
    throw InputError("--link", fmt::format("the run has no link '{}' to give evidence on, and found: {}. Attach the "
                                           "output of `fabric-probe report` instead",
                                           id, missing->summary));
  }
  if (!link) {
    throw unknown_ticket_link(result, id);
  }
  request.link = *link;
  request.decision = decide_return(record, result, *link);
  request.approved = approved_ticket_link(record, *link);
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
