#include "reports/headline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "record/slurm_block.hpp"
#include "reports/columns.hpp"
#include "reports/optics_table.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_names_in_a_title = 2;
constexpr std::size_t most_candidates_listed = 8;
constexpr double slowdown_a_probe_should_see = 0.10;

bool passed_only_in_loopback(const LinkResult& link) {
  return link.status == LinkStatus::untested && link.loopback;
}

bool measured_over_a_cable(const RunResult& result) {
  return std::ranges::any_of(result.links, [](const LinkResult& link) { return link.tx || link.rx; });
}

/// "8 adapters and 8 GPU paths passed in loopback".
std::string loopback_tally(const RunResult& result) {
  std::size_t adapters = 0;
  std::size_t gpu_paths = 0;
  for (const LinkResult& link : result.links) {
    if (passed_only_in_loopback(link)) {
      ++adapters;
      gpu_paths += std::ranges::count_if(link.gpus, [](const GpuResult& gpu) { return gpu.tx && gpu.rx; });
    }
  }
  return fmt::format("{}{} passed in loopback", count_of(adapters, "adapter"),
                     gpu_paths > 0 ? " and " + count_of(gpu_paths, "GPU path") : "");
}

/// A headline speaks of one severity, so that it never reads as if a suspect were confirmed or a fault were not.
LinkStatus mildest_blame_to_report(const RunResult& result) {
  return result.verdict == Verdict::fault ? LinkStatus::degraded : LinkStatus::suspect;
}

bool is_below_the_headline(const RunResult& result, LinkStatus status) {
  return status >= LinkStatus::suspect && status < mildest_blame_to_report(result);
}

/// No link looks bad, which is not to say that all are ok where the run left out something that it should have tested.
std::string clean_tally(const RunResult& result, std::size_t count, const std::string& links) {
  const auto gap = std::ranges::find_if(result.not_covered, &Gap::expected);
  if (gap != result.not_covered.end()) {
    return fmt::format("{} passed the tests that ran; not tested: {}", links, gap->what);
  }
  if (left_something_untested(result)) {
    return links + " passed the tests that ran";
  }
  return (count > 1 && result.verdict == Verdict::healthy ? "all " : "") + links + " ok";
}

/// "1 of 384 links degraded, 2 untested".
std::string link_tally(const RunResult& result) {
  std::map<LinkStatus, std::size_t, std::greater<>> counts;
  std::size_t links = 0;
  std::size_t looped = 0;
  for (const LinkResult& link : result.links) {
    if (link.interest != Interest::left_out) {
      ++(passed_only_in_loopback(link) ? looped : counts[link.status]);
      ++links;
    }
  }
  const std::size_t good = counts[LinkStatus::ok];
  std::erase_if(counts, [&](const auto& entry) {
    return entry.first == LinkStatus::ok || is_below_the_headline(result, entry.first);
  });
  const std::string all = count_of(links, links < result.links.size() ? "probed link" : "link");
  if (counts.empty() && looped == 0) {
    return links == 0     ? "no link tested"
           : good < links ? fmt::format("{} of {} ok", good, all)
                          : clean_tally(result, links, all);
  }
  std::vector<std::string> pieces;
  const auto add_count = [&](std::size_t count, std::string_view state) {
    pieces.push_back(pieces.empty() ? fmt::format("{} of {} {}", count, all, state)
                                    : fmt::format("{} {}", count, state));
  };
  for (const auto& [status, count] : counts) {
    add_count(count, name_of(status));
  }
  if (looped > 0 && measured_over_a_cable(result)) {
    add_count(looped, "tested in loopback only");
  } else if (looped > 0) {
    pieces.push_back(loopback_tally(result) + "; no cable was tested");
  }
  return fmt::format("{}", fmt::join(pieces, ", "));
}

/// A verdict means less when a link could have been markedly slow and still have passed.
std::string noise_warning(const RunResult& result) {
  const std::optional<double> seen = result.sensitivity.slow_share;
  const bool too_noisy =
      seen ? *seen > slowdown_a_probe_should_see : result.coverage.has_value() && measured_over_a_cable(result);
  return result.subject == Subject::probe && too_noisy
             ? fmt::format("; too noisy to see a link {} slow", percent(slowdown_a_probe_should_see, 0))
             : "";
}

/// "1 of 384 switch links degraded, 20 untested".
std::string switch_link_tally(const RunResult& result) {
  std::map<LinkStatus, std::size_t, std::greater<>> counts;
  for (const SwitchLinkResult& judged : result.switch_links) {
    ++counts[judged.status];
  }
  const std::size_t total = result.switch_links.size();
  const std::string all = count_of(total, "switch link");
  if (counts.size() == 1 && counts.contains(LinkStatus::ok) && result.links.empty()) {
    return clean_tally(result, total, all);
  }
  const std::size_t good = counts[LinkStatus::ok];
  std::string text;
  for (const auto& [status, count] : counts) {
    if (status != LinkStatus::ok && !is_below_the_headline(result, status)) {
      text += !text.empty() ? fmt::format(", {} {}", count, name_of(status))
              : count == total && status == LinkStatus::untested
                  ? fmt::format("{} untested", all)
                  : fmt::format("{} of {} {}", count, all, name_of(status));
    }
  }
  return !text.empty() ? text : good == total ? all + " ok" : fmt::format("{} of {} ok", good, all);
}

/// The parts whose status the tallies report as blamed.
std::unordered_set<std::string_view> tallied_as_blamed(const RunResult& result) {
  std::unordered_set<std::string_view> ids;
  for (const LinkResult& link : result.links) {
    if (link.status >= mildest_blame_to_report(result)) {
      ids.insert(link.id);
    }
  }
  for (const SwitchLinkResult& judged : result.switch_links) {
    if (judged.status >= mildest_blame_to_report(result)) {
      ids.insert(judged.link.id);
    }
  }
  return ids;
}

/// The kind of link with the worse news leads. Beside a fault, switch links without one are not news.
std::string both_tallies(const RunResult& result) {
  const LinkStatus bad = mildest_blame_to_report(result);
  const bool link_blamed =
      std::ranges::any_of(result.links, [&](const LinkResult& link) { return link.status >= bad; });
  const bool switch_link_blamed =
      std::ranges::any_of(result.switch_links, [&](const SwitchLinkResult& judged) { return judged.status >= bad; });
  if (result.links.empty() && !result.switch_links.empty()) {
    return switch_link_tally(result);
  }
  if (result.switch_links.empty() ||
      (!switch_link_blamed && (result.verdict != Verdict::healthy || !measured_over_a_cable(result)))) {
    return link_tally(result);
  }
  return switch_link_blamed && !link_blamed ? switch_link_tally(result) + "; " + link_tally(result)
                                            : link_tally(result) + "; " + switch_link_tally(result);
}

/// The findings of the worst severity that there is.
std::vector<const Finding*> worst_findings(const RunResult& result) {
  std::vector<const Finding*> worst;
  for (const Finding& finding : result.findings) {
    if (!worst.empty() && finding.severity > worst.front()->severity) {
      worst.clear();
    }
    if (worst.empty() || finding.severity == worst.front()->severity) {
      worst.push_back(&finding);
    }
  }
  return worst;
}

/// "slow: rail 3, and 2 more findings".
std::string name_first_finding(const std::vector<const Finding*>& findings) {
  const std::string place = place_of(*findings.front());
  return fmt::format("{}{}{}{}", name_of(findings.front()->code), place.empty() ? "" : ": ", place,
                     findings.size() > 1 ? ", and " + count_of(findings.size() - 1, "more finding") : "");
}

/// Where no link is to blame, the tallies alone would not say what is wrong.
std::string link_headline_news(const RunResult& result) {
  std::vector<const Finding*> worst = worst_findings(result);
  if (worst.empty()) {
    return both_tallies(result);
  }
  const Severity severity = worst.front()->severity;
  if (severity == Severity::note) {
    return fmt::format("{}, {}", both_tallies(result), count_of(worst.size(), "note"));
  }
  const auto blamed = tallied_as_blamed(result);
  if (blamed.empty()) {
    return fmt::format("{}; {}", name_first_finding(worst), both_tallies(result));
  }
  const auto is_tallied = [&](const std::string& id) { return blamed.contains(id); };
  std::erase_if(worst, [&](const Finding* finding) {
    return std::ranges::any_of(finding->links, is_tallied) || std::ranges::any_of(finding->candidates, is_tallied) ||
           (finding->part && is_tallied(*finding->part));
  });
  return both_tallies(result) +
         (worst.empty() ? "" : "; " + count_of(worst.size(), fmt::format("other {}", name_of(severity))));
}

/// Logs measure no link, so there is nothing to tally.
std::string log_headline_news(const RunResult& result) {
  if (result.findings.empty()) {
    return result.verdict == Verdict::healthy ? "no failure in these logs" : "not every log could be read";
  }
  return name_first_finding(worst_findings(result));
}

std::string headline_news(const RunResult& result) {
  if (result.module) {
    return optics_news(result);
  }
  return result.subject == Subject::logs ? log_headline_news(result)
                                         : link_headline_news(result) + noise_warning(result);
}

std::string run_extent(const RunResult& result) {
  if (result.module) {
    return optics_extent(result);
  }
  if (result.subject == Subject::local_check) {
    return fmt::format("(this node only, no traffic sent, {:.2f} s)", result.elapsed.value_or(Seconds{0}).count());
  }
  if (result.subject == Subject::logs) {
    return result.node_count == 0 ? "" : fmt::format("({})", count_of(result.node_count, "host"));
  }
  if (result.subject == Subject::switches) {
    return fmt::format("({} switch{}{})", result.node_count, result.node_count == 1 ? "" : "es",
                       result.elapsed ? fmt::format(", no traffic sent, {:.1f} s", result.elapsed->count()) : "");
  }
  if (result.source == Source::imported) {
    return fmt::format("({})", count_of(result.node_count, "endpoint"));
  }
  return fmt::format("({}, {}{})", count_of(result.node_count, "node"), count_of(result.rail_count, "rail"),
                     result.elapsed ? fmt::format(", {:.1f} s", result.elapsed->count()) : "");
}

std::string sensitivity_text(const Sensitivity& sensitivity) {
  const std::string gpu =
      sensitivity.gpu_slow_share ? fmt::format(", or a GPU {} slow,", percent(*sensitivity.gpu_slow_share)) : "";
  const std::string slow = sensitivity.slow_share ? fmt::format("A link {} slow{} would have been found.",
                                                                percent(*sensitivity.slow_share), gpu)
                                                  : "A slow link could have passed.";
  return sensitivity.loss_per_packet
             ? fmt::format("{} Loss of {:.2g} per packet would have been found.", slow, *sensitivity.loss_per_packet)
             : slow + " Packet loss could have passed.";
}

std::string coverage_text(const Coverage& coverage) {
  const auto some_of = [](std::uint64_t some, std::uint64_t all) {
    return with_thousands(static_cast<double>(some)) + " of " + with_thousands(static_cast<double>(all));
  };
  const std::string pairs = fmt::format("Flows ran between {} possible pairs of links",
                                        some_of(coverage.pairs_tested, coverage.pairs_possible));
  return coverage.switch_links_known == 0
             ? pairs + "."
             : fmt::format("{}, and crossed {} known switch links.", pairs,
                           some_of(coverage.switch_links_tested, coverage.switch_links_known));
}

/// Empty where no link has a bound.
std::string error_bound_text(const RunResult& result) {
  std::optional<double> weakest;
  std::size_t bounded = 0;
  std::size_t links = 0;
  for (const LinkResult& link : result.links) {
    links += link.interest == Interest::left_out ? 0 : 1;
    bounded += link.bit_error_bound ? 1 : 0;
    weakest = worse_figure(FigureKind::error_bound, weakest, link.bit_error_bound);
  }
  if (!weakest) {
    return "";
  }
  return fmt::format(
      "{} of {} carried load both ways with no resend, so each has under {:.1e} uncorrected errors a bit "
      "(95% confidence).{}",
      bounded, count_of(links, "link"), *weakest,
      bounded < links ? " The rest have no bound: they resent, were not loaded both ways, or have no "
                        "readable counters."
                      : "");
}

}  // namespace

Headline headline_of(const RunResult& result) {
  return {headline_news(result), run_extent(result)};
}

std::string place_of(const Finding& finding) {
  const std::string links = list_some(finding.links, most_names_in_a_title);
  const std::string hosts = list_some(finding.hosts, most_names_in_a_title);
  if (finding.part && finding.scope != Scope::link) {
    const std::string kind = fmt::format("{} ", name_of(finding.scope));
    const bool needs_kind = (finding.scope == Scope::network_switch || finding.scope == Scope::rail) &&
                            !finding.part->starts_with(kind) && !is_slurm_block(*finding.part);
    return (needs_kind ? kind : "") + *finding.part + (hosts.empty() ? "" : " on " + hosts);
  }
  if (links.empty() && hosts.empty() && !finding.candidates.empty()) {
    return finding.candidates.size() == 2 ? finding.candidates[0] + " or " + finding.candidates[1]
                                          : "one of " + list_some(finding.candidates, most_names_in_a_title);
  }
  if (links.empty() && hosts.empty()) {
    return finding.scope == Scope::fabric && finding.code != FindingCode::unattributed ? "whole fabric" : "";
  }
  return links.empty() || (finding.scope == Scope::node && !hosts.empty()) ? hosts : links;
}

std::string candidates_text(const Finding& finding) {
  return finding.candidates.empty()
             ? ""
             : list_some(finding.candidates, most_candidates_listed) + ". The evidence cannot tell them apart.";
}

std::string end_text(const SwitchLinkEnd& end) {
  const std::string name = to_text(end);
  if (name.empty()) {
    return "unknown";
  }
  const std::string& detail = end.place.switch_name.empty() ? end.place.port_name : end.address;
  return detail.empty() ? name : fmt::format("{} ({})", name, detail);
}

std::string ends_text(const Finding& finding) {
  if (finding.ends.size() != 2) {
    return "";
  }
  return fmt::format("{} {} {}", end_text(finding.ends[0]), finding.direction == Direction::tx ? "->" : "<->",
                     end_text(finding.ends[1]));
}

std::string labels_text(const std::vector<PlanLabel>& labels) {
  std::string text;
  for (const PlanLabel& label : labels) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", label.name, label.value);
  }
  return text;
}

std::string code_and_direction(const Finding& finding) {
  return finding.direction ? fmt::format("{}:{}", name_of(finding.code), name_of(*finding.direction))
                           : std::string(name_of(finding.code));
}

bool left_something_untested(const RunResult& result) {
  return result.verdict == Verdict::incomplete || std::ranges::any_of(result.not_covered, &Gap::expected) ||
         std::ranges::any_of(result.findings, [](const Finding& finding) {
           return finding.severity != Severity::note && info_of(finding.code).traits.blocks_testing;
         });
}

std::vector<CaptionedLine> sensitivity_and_coverage_lines(const RunResult& result) {
  if (!result.coverage || result.coverage->pairs_tested == 0) {
    return {};
  }
  std::vector<CaptionedLine> lines{{"Sensitivity", sensitivity_text(result.sensitivity)},
                                   {"Coverage", coverage_text(*result.coverage)}};
  if (std::string bound = error_bound_text(result); !bound.empty()) {
    lines.push_back({"Error rate", std::move(bound)});
  }
  return lines;
}

}  // namespace fabric_probe
