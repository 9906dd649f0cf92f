#include "reports/headline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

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

/// No link looks bad, which is not to say that all are ok where the run left out something that it should have tested.
std::string clean_tally(const RunResult& result, std::size_t count, const std::string& links) {
  const auto gap = std::ranges::find_if(result.not_covered, &Gap::expected);
  if (gap != result.not_covered.end()) {
    return fmt::format("{} passed the tests that ran; not tested: {}", links, gap->what);
  }
  if (result.verdict == Verdict::incomplete) {
    return links + " passed the tests that ran";
  }
  return (count > 1 ? "all " : "") + links + " ok";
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
  counts.erase(LinkStatus::ok);
  const std::string all = count_of(links, links < result.links.size() ? "probed link" : "link");
  if (counts.empty() && looped == 0) {
    return links == 0 ? "no link tested" : clean_tally(result, links, all);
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

/// Where no link is to blame, the tally alone would not say what is wrong.
std::string link_headline_news(const RunResult& result) {
  const bool link_blamed =
      std::ranges::any_of(result.links, [](const LinkResult& link) { return link.status >= LinkStatus::suspect; });
  const auto problems =
      std::ranges::count_if(result.findings, [](const Finding& finding) { return finding.severity != Severity::note; });
  if (problems == 0 && !result.findings.empty()) {
    return fmt::format("{}, {}", link_tally(result), count_of(result.findings.size(), "note"));
  }
  if (problems == 0 || link_blamed) {
    return link_tally(result);
  }
  const Finding& worst = result.findings.front();
  const std::string place = place_of(worst);
  return fmt::format("{}{}{}{}; {}", name_of(worst.code), place.empty() ? "" : ": ", place,
                     problems > 1 ? ", and " + count_of(problems - 1, "more finding") : "", link_tally(result));
}

/// Logs measure no link, so there is nothing to tally.
std::string log_headline_news(const RunResult& result) {
  if (result.findings.empty()) {
    return result.verdict == Verdict::healthy ? "no failure in these logs" : "not every log could be read";
  }
  const Finding& first = result.findings.front();
  const std::string place = place_of(first);
  const std::size_t more = result.findings.size() - 1;
  return fmt::format("{}{}{}{}", name_of(first.code), place.empty() ? "" : ": ", place,
                     more > 0 ? ", and " + count_of(more, "more finding") : "");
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

}  // namespace

Headline headline_of(const RunResult& result) {
  return {headline_news(result), run_extent(result)};
}

std::string place_of(const Finding& finding) {
  const std::string links = list_some(finding.links, most_names_in_a_title);
  const std::string hosts = list_some(finding.hosts, most_names_in_a_title);
  if (finding.part && finding.scope != Scope::link) {
    const std::string kind = fmt::format("{} ", name_of(finding.scope));
    const bool needs_kind =
        (finding.scope == Scope::network_switch || finding.scope == Scope::rail) && !finding.part->starts_with(kind);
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

std::vector<CaptionedLine> sensitivity_and_coverage_lines(const RunResult& result) {
  if (!result.coverage || result.coverage->pairs_tested == 0) {
    return {};
  }
  return {{"Sensitivity", sensitivity_text(result.sensitivity)}, {"Coverage", coverage_text(*result.coverage)}};
}

}  // namespace fabric_probe
