#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "diagnosis/optics/optics.hpp"
#include "diagnosis/optics/port_rules.hpp"

namespace fabric_probe {
namespace {

/// An active link that is just as wide as its lit lanes, as behind a splitter, does not use the dark ones.
LinkProof proof_in_saved(const PhysicalReading& reading) {
  const std::vector<double>& rx_mw = reading.module->rx_mw;
  const auto lit = std::ranges::count_if(rx_mw, std::not_fn(is_dark));
  return reading.link_up.value_or(false) && reading.link_lanes == lit && lit < std::ssize(rx_mw) ? LinkProof::works
                                                                                                 : LinkProof::none;
}

std::vector<Gap> gaps_of_saved(const PhysicalReading& reading, const ErrorWindow& window) {
  std::vector<Gap> gaps;
  for (const Uncollected& item : reading.uncollected) {
    gaps.push_back({item.what, item.why});
  }
  const auto& module = reading.module;
  const bool copper = module && module->kind == CableKind::copper;
  const bool has_power = module && !module->rx_mw.empty();
  if (!has_power && std::ranges::count(gaps, "lane power", &Gap::what) == 0) {
    gaps.push_back({"lane power", copper   ? "a copper cable has none"
                                  : module ? "the module reports none"
                                           : "the file has no module; `ethtool -m` or `mlxlink -m` gives it"});
  } else if (has_power && !module->rx_limits.low_alarm && !module->rx_limits.low_warning) {
    gaps.push_back({"power against the module's limits", "the file does not hold them"});
  }
  const bool unrated = (window.effective.count > 0U && !window.effective.rate) ||
                       (window.frames.count > 0U && !window.frames.rate && !window.effective.rate);
  if (unrated) {
    gaps.push_back({"bit error rates", "the file counts errors, but not the bits that they were among", true});
  } else if (!window.counts_uncorrected()) {
    // A copper cable's EEPROM has told all that it can; anything else must show light or the firmware's verdict.
    const bool firmware_passes = reading.status_opcode == 0U && reading.link_up.value_or(false);
    gaps.push_back({"bit error rates", "the file has none; `mlxlink -c` or `ethtool -S` gives them",
                    !has_power && !copper && !firmware_passes});
  }
  return gaps;
}

void name_saved_ports(std::vector<SavedPort>& ports, const std::string& file_name) {
  std::map<std::string, std::size_t> uses;
  for (SavedPort& port : ports) {
    port.name = port.name.empty() ? file_name : port.name;
    ++uses[port.name];
  }
  std::map<std::string, std::size_t> seen;
  for (SavedPort& port : ports) {
    if (uses[port.name] > 1) {
      port.name += fmt::format("#{}", ++seen[port.name]);
    }
  }
}

/// Adds the port's link, its finding and its gaps.
void judge_saved_port(SavedPort& port, bool is_alone, const Thresholds& limits, RunResult& result) {
  const PhysicalReading& reading = port.reading;
  const PortEvidence evidence{.latest = &reading,
                              .module = reading.module ? &*reading.module : nullptr,
                              .windows = {errors_since_clear(reading)}};
  const ErrorWindow& window = evidence.windows.front();
  port.error_lines = describe_errors(window);
  std::vector<Gap> gaps = gaps_of_saved(reading, window);
  if (port.format.empty()) {  // the tool could not read it, which is the first gap
    gaps = {Gap{gaps.front().what, gaps.front().why, true}};
  }
  LinkResult link{.id = port.name,
                  .host = port.name,
                  .port_rate = reading.link_rate,
                  .status = std::ranges::any_of(gaps, &Gap::expected) ? LinkStatus::untested : LinkStatus::ok,
                  .bit_error_bound = window.bound()};
  const auto fault = judge_port(evidence, limits, reading.module ? proof_in_saved(reading) : LinkProof::none);
  if (fault) {
    result.findings.push_back({.code = fault->code,
                               .cause_class = fault->cause_class,
                               .severity = fault->severity,
                               .links = {port.name},
                               .direction = fault->direction,
                               .summary = (is_alone ? "This port" : port.name) + " " + fault->statement,
                               .evidence = describe_port(evidence),
                               .next_step = fault->remedy});
  }
  const bool is_bad = fault && fault->severity != Severity::note;
  if (is_bad) {
    link.status = !reading.link_up.value_or(true) || fault->code == FindingCode::down ? LinkStatus::down
                  : fault->severity == Severity::fault                                ? LinkStatus::degraded
                                                                                      : LinkStatus::suspect;
  }
  for (Gap& gap : gaps) {
    gap.expected = gap.expected && !is_bad;  // what is missing follows from the finding, or does not bear on it
    const auto same = std::ranges::find_if(
        result.not_covered, [&](const Gap& other) { return !gap.expected && !other.expected && other.why == gap.why; });
    if (same != result.not_covered.end() && !is_alone) {
      same->what = gap.what + " of several ports";
    } else {
      gap.what += is_alone ? "" : " of " + port.name;
      result.not_covered.push_back(std::move(gap));
    }
  }
  result.links.push_back(std::move(link));
}

}  // namespace

RunResult judge_saved_optics(ModuleSummary summary, const std::string& file_name, const Thresholds& limits) {
  RunResult result{.subject = Subject::optics, .source = Source::imported, .node_count = 1};
  name_saved_ports(summary.ports, file_name);
  for (SavedPort& port : summary.ports) {
    judge_saved_port(port, summary.ports.size() == 1, limits, result);
  }
  std::ranges::stable_sort(result.findings, std::greater{}, &Finding::severity);
  const Severity worst = result.findings.empty() ? Severity::note : result.findings.front().severity;
  result.verdict = worst == Severity::fault                                  ? Verdict::fault
                   : std::ranges::any_of(result.not_covered, &Gap::expected) ? Verdict::incomplete
                   : worst == Severity::suspect                              ? Verdict::suspect
                                                                             : Verdict::healthy;
  result.module = std::make_shared<const ModuleSummary>(std::move(summary));
  return result;
}

}  // namespace fabric_probe
