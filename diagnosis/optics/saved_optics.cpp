#include <algorithm>
#include <functional>

#include "diagnosis/optics/optics.hpp"
#include "diagnosis/optics/signal.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// An active link that is just as wide as its lit lanes, as behind a splitter, does not use the dark ones.
LinkProof proof_in_saved(const PhysicalReading& reading) {
  const std::vector<double>& rx_mw = reading.module->rx_mw;
  const auto lit = std::ranges::count_if(rx_mw, std::not_fn(is_dark));
  return reading.link_up.value_or(false) && reading.link_lanes == lit && lit < std::ssize(rx_mw) ? LinkProof::works
                                                                                                 : LinkProof::none;
}

std::optional<SignalFault> worst_saved_fault(const PhysicalReading& reading, const ErrorWindow& window,
                                             const Thresholds& limits) {
  if (auto fault = reading.module ? judge_module(*reading.module, {&window, 1}, limits, proof_in_saved(reading))
                                  : std::nullopt) {
    return fault;
  }
  if (!reading.link_up.value_or(true)) {
    return SignalFault{.code = FindingCode::down,
                       .statement = "is down",
                       .remedy = "If this port should be up, check that both ends are plugged in and enabled."};
  }
  auto fault = judge_errors(window, limits);
  if (!fault && to_lower(reading.tool_advice).find("bad signal integrity") != std::string::npos) {
    fault = {.code = FindingCode::lossy,
             .severity = Severity::note,
             .direction = Direction::rx,
             .statement = "has a poor signal by its vendor's tool, though correction repairs it",
             .remedy = "Nothing is lost at this rate. Clean the connectors at the next chance, and read it again."};
  }
  return fault;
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
    // A copper cable's EEPROM has told all that it can; anything else has shown nothing to judge.
    gaps.push_back(
        {"bit error rates", "the file has none; `mlxlink -c` or `ethtool -S` gives them", !has_power && !copper});
  }
  return gaps;
}

}  // namespace

RunResult judge_saved_optics(ModuleSummary summary, const std::string& name, const Thresholds& limits) {
  const PhysicalReading& reading = summary.reading;
  const ErrorWindow window = errors_since_clear(reading);
  summary.error_lines = describe_errors(window);
  RunResult result{.subject = Subject::optics,
                   .source = Source::imported,
                   .node_count = 1,
                   .not_covered = gaps_of_saved(reading, window)};
  const bool incomplete = std::ranges::any_of(result.not_covered, &Gap::expected);
  LinkResult link{.id = name,
                  .host = name,
                  .port_rate = reading.link_rate,
                  .status = incomplete ? LinkStatus::untested : LinkStatus::ok,
                  .bit_error_bound = window.bound()};
  result.verdict = incomplete ? Verdict::incomplete : Verdict::healthy;
  if (const auto fault = worst_saved_fault(reading, window, limits)) {
    Finding finding{.code = fault->code,
                    .cause_class = fault->code == FindingCode::down ? CauseClass::unknown : CauseClass::hardware,
                    .severity = fault->severity,
                    .links = {name},
                    .direction = fault->direction,
                    .summary = "This port " + fault->statement,
                    .evidence = reading.module ? describe_module(*reading.module) : std::vector<std::string>{},
                    .next_step = fault->remedy};
    std::ranges::copy(summary.error_lines, std::back_inserter(finding.evidence));
    if (!reading.tool_advice.empty()) {
      finding.evidence.push_back("The vendor's tool says: " + reading.tool_advice);
    }
    result.findings.push_back(std::move(finding));
  }
  if (!result.findings.empty() && result.findings.front().severity != Severity::note) {
    const bool confirmed = result.findings.front().severity == Severity::fault;
    const LinkStatus status = confirmed ? LinkStatus::degraded : LinkStatus::suspect;
    link.status = reading.link_up.value_or(true) ? status : LinkStatus::down;
    // What is missing follows from the finding, or does not bear on it.
    for (Gap& gap : result.not_covered) {
      gap.expected = false;
    }
    result.verdict = confirmed ? Verdict::fault : Verdict::suspect;
  }
  result.links.push_back(std::move(link));
  result.module = std::make_shared<const ModuleSummary>(std::move(summary));
  return result;
}

}  // namespace fabric_probe
