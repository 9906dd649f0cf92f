#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/history/trends.hpp"
#include "diagnosis/model/localise.hpp"
#include "diagnosis/phrases.hpp"
#include "record/slurm_block.hpp"
#include "support/shell_words.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

class DecayJudge {
 public:
  explicit DecayJudge(TrendInquiry& inquiry) : inquiry_(inquiry), links_(inquiry.history.links) {}

  /// Links that fall together reach the threshold on different nights, and the first of them is not to blame.
  void judge() {
    PartGraph graph(inquiry_.places());
    for (const Cause& cause : localise(graph, decay(), {}).causes) {
      const std::size_t open = std::ranges::count_if(cause.ends, [&](EndIndex link) { return is_open(link); });
      if (2 * open < cause.ends.size()) {
        continue;
      }
      if (cause.part.kind != PartKind::host_link) {
        inquiry_.findings.push_back(group_finding(graph, cause, open));
      } else if (cause.certainty != Certainty::minor) {
        inquiry_.findings.push_back(link_finding(links_[cause.part.set]));
      }
    }
  }

 private:
  /// One sample for each link: the share of its rate that it has lost. Its trend has already allowed for noise.
  Symptom decay() const {
    const double least = inquiry_.thresholds.decay_share;
    Symptom symptom{.accidents = Accidents::rare,
                    .scatter = least / inquiry_.thresholds.confirm_sigmas,
                    .links = {least, least},
                    .has_direction = false};
    for (LinkIndex link = 0; link < links_.size(); ++link) {
      if (links_[link].worse_trend() && !links_[link].replaced) {
        symptom.samples.push_back({.route = {{link, link}}, .harm = static_cast<float>(unexplained_loss(link))});
      }
    }
    return symptom;
  }

  double unexplained_loss(std::size_t index) const {
    return links_[index].worse_trend().value().loss_share() - inquiry_.explained_loss[index];
  }

  /// Decaying, and neither a change of version nor another finding accounts for it.
  bool is_open(std::size_t index) const {
    const LinkHistory& link = links_[index];
    return link.rate_decays() && !inquiry_.is_known_bad(link) &&
           unexplained_loss(index) >= inquiry_.thresholds.decay_share;
  }

  static Finding group_finding(const PartGraph& graph, const Cause& cause, std::size_t open) {
    const Scope scope = scope_of(cause.part.kind);
    const std::string name = scope == Scope::fabric ? "the whole fabric" : graph.group(cause.part.set).name;
    const bool is_part = scope == Scope::rail || scope == Scope::network_switch;
    return {.code = FindingCode::slow,
            .scope = scope,
            .severity = Severity::suspect,
            .hosts = scope == Scope::node ? std::vector{name} : std::vector<std::string>{},
            .part = is_part ? std::optional(name) : std::nullopt,
            .summary =
                fmt::format("The links of {} have together lost {} of their rate over the runs",
                            scope == Scope::network_switch ? switch_or_block(name) : name, percent(cause.level.harm)),
            .evidence = {fmt::format("{} of its {} decay by more than their noise explains.", open,
                                     count_of(cause.ends.size(), "link"))},
            .next_step = "Look at what they share, such as cooling, switch firmware and settings, before any cable."};
  }

  Finding link_finding(const LinkHistory& link) const {
    const bool sends_worse = link.tx_trend && link.tx_trend->decaying;
    const bool receives_worse = link.rx_trend && link.rx_trend->decaying;
    const Direction one_way = sends_worse ? Direction::tx : Direction::rx;
    const Direction direction = sends_worse && receives_worse ? Direction::both : one_way;
    const RateTrend& trend = link.worse_trend().value();
    return {
        .code = FindingCode::slow,
        .cause_class = CauseClass::hardware,
        .severity = Severity::suspect,
        .links = {link.id},
        .hosts = {link.host},
        .direction = direction,
        .summary = fmt::format("{} is decaying: it has lost {} of its rate {} since {}", link.id,
                               percent(trend.loss_share()), when_going(direction), inquiry_.day_of(trend.earlier_run)),
        .evidence = {fmt::format("It did {} then, and {} in its last three runs, up to {}.", to_text(trend.earlier),
                                 to_text(trend.recent), inquiry_.day_of(link.sampled_in.back())),
                     fmt::format("From run to run it varies by {:.2f}%.", 100 * trend.noise_share)},
        .next_step = fmt::format("Soak it (--profile soak --link {}), as root so that its error rates are read, and "
                                 "clean or swap its cable at the next chance.",
                                 shell_words({link.id}))};
  }

  TrendInquiry& inquiry_;
  const std::vector<LinkHistory>& links_;
};

}  // namespace

void judge_decay(TrendInquiry& inquiry) {
  DecayJudge(inquiry).judge();
}

}  // namespace fabric_probe
