#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "diagnosis/blame.hpp"
#include "diagnosis/history/trends.hpp"
#include "diagnosis/model/localise.hpp"
#include "record/slurm_block.hpp"
#include "support/text.hpp"

// Trends that come before a link is slow: a GPU's rate falls, retries rise, or the light fades.

namespace fabric_probe {
namespace {

struct EarlySign {
  FindingCode code;
  Scope scope;                 // on one link
  std::string_view predicate;  // follows "the links of node n7"
  std::string_view next_step;
  bool (*is_measured)(const LinkHistory&);
  bool (LinkHistory::*shows)() const;
  std::string (*figures)(const TrendInquiry&, const LinkHistory&);  // follows the link's name
};

constexpr auto early_signs = std::to_array<EarlySign>({
    {FindingCode::slow, Scope::gpu_path, "have lost rate from GPU memory",
     "No cable is at fault. Check the GPU's PCIe link, clocks and temperature.",
     [](const LinkHistory& link) { return link.worse_gpu_trend().has_value(); }, &LinkHistory::gpu_rate_decays,
     [](const TrendInquiry& inquiry, const LinkHistory& link) {
       const RateTrend& trend = link.worse_gpu_trend().value();
       return fmt::format("has lost {} of its rate from GPU memory since {}: from {} to {}",
                          percent(trend.loss_share()), inquiry.day_of(trend.earlier_run), to_text(trend.earlier),
                          to_text(trend.recent));
     }},
    {FindingCode::lossy, Scope::link, "retry more than they did",
     "Soak it (--profile soak --link ID), as root so that its error rates are read.",
     [](const LinkHistory& link) { return link.retries_trend.has_value(); }, &LinkHistory::retries_rise,
     [](const TrendInquiry& inquiry, const LinkHistory& link) {
       const LevelTrend& trend = link.retries_trend.value();
       return fmt::format("retries more than it did: {:.3g} times a second, against {:.3g} on {}", trend.recent,
                          trend.earlier, inquiry.day_of(trend.earlier_run));
     }},
    {FindingCode::weak_signal, Scope::link, "receive less light than they did",
     "Clean both ends of the fibre at the next chance. If the light does not return, swap the far end's module.",
     [](const LinkHistory& link) { return link.light_trend.has_value(); }, &LinkHistory::light_fades,
     [](const TrendInquiry& inquiry, const LinkHistory& link) {
       const LevelTrend& trend = link.light_trend.value();
       return fmt::format("is fading: its dimmest lane receives {:.1f} dBm, against {:.1f} dBm on {}", trend.recent,
                          trend.earlier, inquiry.day_of(trend.earlier_run));
     }},
});

Finding early_sign_on_link(const TrendInquiry& inquiry, const EarlySign& sign, const LinkHistory& link) {
  return {.code = sign.code,
          .scope = sign.scope,
          .cause_class = CauseClass::hardware,
          .severity = Severity::suspect,
          .links = {link.id},
          .hosts = {link.host},
          .summary = link.id + " " + sign.figures(inquiry, link),
          .evidence = {fmt::format("Each of its last three runs shows it, up to {}.",
                                   inquiry.day_of(link.sampled_in.back()))},
          .next_step = std::string(sign.next_step)};
}

Finding early_sign_in_group(const TrendInquiry& inquiry, const EarlySign& sign, const PartGraph& graph,
                            const Cause& cause) {
  const Scope scope = scope_of(cause.part.kind);
  const std::string name = scope == Scope::fabric ? "the whole fabric" : graph.group(cause.part.set).name;
  const LinkHistory& example = inquiry.history.links[cause.ends.front()];
  return {.code = sign.code,
          .scope = scope,
          .severity = Severity::suspect,
          .hosts = scope == Scope::node ? std::vector{name} : std::vector<std::string>{},
          .part = scope == Scope::rail || scope == Scope::network_switch ? std::optional(name) : std::nullopt,
          .summary = fmt::format("{} of {} {}", count_of(cause.ends.size(), "link"),
                                 scope == Scope::network_switch ? switch_or_block(name) : name, sign.predicate),
          .evidence = {fmt::format("For one, {} {}.", example.id, sign.figures(inquiry, example))},
          .next_step = "Look at what they share, such as cooling, firmware and settings, before any cable."};
}

void judge_early_sign(TrendInquiry& inquiry, const EarlySign& sign) {
  const std::vector<LinkHistory>& links = inquiry.history.links;
  std::vector<bool> is_unplaced(links.size());
  Symptom symptom = yes_or_no_symptom(Accidents::never);
  symptom.has_direction = false;
  for (LinkIndex index = 0; index < links.size(); ++index) {
    const LinkHistory& link = links[index];
    if (sign.is_measured(link) && !link.replaced && !link.rate_decays() && !inquiry.is_known_bad(link)) {
      is_unplaced[index] = (link.*sign.shows)();
      symptom.samples.push_back({.route = {{index, index}}, .harm = is_unplaced[index] ? 1.0F : 0.0F});
    }
  }
  if (std::ranges::count(is_unplaced, true) == 0) {
    return;
  }
  PartGraph graph(inquiry.places());
  for (Cause& cause : localise(graph, symptom, {}).causes) {
    std::erase_if(cause.ends, [&](LinkIndex link) { return !is_unplaced[link]; });
    if (cause.ends.size() > 1) {
      inquiry.findings.push_back(early_sign_in_group(inquiry, sign, graph, cause));
      std::ranges::for_each(cause.ends, [&](LinkIndex link) { is_unplaced[link] = false; });
    }
  }
  for (LinkIndex index = 0; index < links.size(); ++index) {
    if (is_unplaced[index]) {
      inquiry.findings.push_back(early_sign_on_link(inquiry, sign, links[index]));
    }
  }
}

}  // namespace

void judge_early_signs(TrendInquiry& inquiry) {
  for (const EarlySign& sign : early_signs) {
    judge_early_sign(inquiry, sign);
  }
}

}  // namespace fabric_probe
