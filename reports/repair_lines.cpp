#include "reports/repair_lines.hpp"

#include <fmt/format.h>

#include "reports/scheduler.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

InkedText repair_outcome_text(RepairOutcome outcome) {
  if (outcome == RepairOutcome::could_not_tell) {
    return {"could not tell", Ink::yellow};
  }
  return outcome == RepairOutcome::fixed ? InkedText{"fixed", Ink::green} : InkedText{"not fixed", Ink::red};
}

std::string cable_change_text(const RepairCheck& check) {
  if (check.cable == SerialChange::unknown) {
    return fmt::format("Whether the cable changed is unknown: its serial was not read {}.",
                       !check.cable_serial.empty()          ? "in the earlier run"
                       : check.earlier.cable_serial.empty() ? "in either run"
                                                            : "in this run");
  }
  return check.cable == SerialChange::same
             ? fmt::format("The cable is the same one, serial {}.", check.cable_serial)
             : fmt::format("The cable's serial changed from {} to {}.", check.earlier.cable_serial, check.cable_serial);
}

}  // namespace

RepairWording wording_of(const RepairCheck& check) {
  return {.outcome = repair_outcome_text(check.outcome),
          .earlier = fmt::format("(was {} at {})", name_of(check.earlier.code), to_text(check.earlier.seen)),
          .cable = cable_change_text(check)};
}

void write_repair_lines(TerminalText& terminal, const RunResult& result) {
  for (const auto& check : result.repairs) {
    const RepairWording wording = wording_of(*check);
    terminal.blank_line();
    terminal.line({{"Repair check", Ink::bold}, {check->earlier.link, Ink::bold}, wording.outcome, {wording.earlier}});
    terminal.paragraph("  ", check->reason);
    terminal.paragraph("  ", wording.cable);
    if (const std::string command = resume_command(check->host, result); check->host_may_resume && !command.empty()) {
      terminal.paragraph("  ",
                         fmt::format("{} has no other known fault. If it was drained for this one:", check->host));
      terminal.line({{"    " + command}});
    } else if (check->outcome == RepairOutcome::fixed && !check->host_may_resume) {
      terminal.paragraph("  ",
                         fmt::format("{} has another fault or suspicion, so it is not ready for jobs.", check->host));
    }
  }
}

}  // namespace fabric_probe
