#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/history/trends.hpp"
#include "diagnosis/wording.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t fewest_links_decaying_together = 3;

class DecayJudge {
 public:
  explicit DecayJudge(TrendInquiry& inquiry) : inquiry_(inquiry), links_(inquiry.history.links) {
    for (std::size_t index = 0; index < links_.size(); ++index) {
      if (links_[index].worse_trend() && !links_[index].replaced) {
        judged_.push_back(index);
      }
    }
  }

  /// From the widest cause to the narrowest. Each takes its share of the loss off its links.
  void judge() {
    judge_groups(Scope::fabric, [](const LinkHistory&) { return std::string("the whole fabric"); });
    judge_groups(Scope::rail, [](const LinkHistory& link) { return fmt::format("rail {}", link.rail); });
    judge_groups(Scope::network_switch, [](const LinkHistory& link) { return link.switch_name; });
    judge_groups(Scope::node, [](const LinkHistory& link) { return link.host; });
    for (const std::size_t index : judged_) {
      if (is_open(index)) {
        inquiry_.findings.push_back(link_finding(links_[index]));
      }
    }
  }

 private:
  double unexplained_loss(std::size_t index) const {
    return links_[index].worse_trend().value().loss_share() - inquiry_.explained_loss[index];
  }

  /// Decaying, and neither a wider cause nor the last run's own findings account for it.
  bool is_open(std::size_t index) const {
    const LinkHistory& link = links_[index];
    const bool known_bad = link.last_run + 1 == inquiry_.history.runs.size() && link.last_status > LinkStatus::untested;
    return link.trend() == Trend::decaying && !known_bad && unexplained_loss(index) >= inquiry_.thresholds.decay_share;
  }

  void judge_groups(Scope scope, std::string (*name_of_group)(const LinkHistory&)) {
    std::map<std::string, std::vector<std::size_t>> groups;
    for (const std::size_t index : judged_) {
      groups[name_of_group(links_[index])].push_back(index);
    }
    for (const auto& [name, members] : groups) {
      if (!name.empty() && members.size() >= fewest_links_decaying_together) {
        judge_group(scope, name, members);
      }
    }
  }

  /// Links that fall together reach the threshold on different nights, and the first of them is not to blame.
  void judge_group(Scope scope, const std::string& name, const std::vector<std::size_t>& members) {
    std::vector<double> losses;
    std::ranges::transform(members, std::back_inserter(losses),
                           [&](std::size_t index) { return unexplained_loss(index); });
    if (quantile(losses, 0.2) < inquiry_.thresholds.decay_share / 2) {
      return;
    }
    const double loss = median(losses);
    const std::size_t open = std::ranges::count_if(members, [&](std::size_t index) { return is_open(index); });
    if (2 * open >= members.size()) {
      inquiry_.findings.push_back(group_finding(scope, name, loss, open, members.size()));
    }
    for (const std::size_t index : members) {
      inquiry_.explained_loss[index] += loss;
    }
  }

  static Finding group_finding(Scope scope, const std::string& name, double loss, std::size_t open, std::size_t count) {
    const bool is_part = scope == Scope::rail || scope == Scope::network_switch;
    return {.code = FindingCode::slow,
            .scope = scope,
            .severity = Severity::suspect,
            .hosts = scope == Scope::node ? std::vector{name} : std::vector<std::string>{},
            .part = is_part ? std::optional(name) : std::nullopt,
            .summary = fmt::format("The links of {}{} have together lost {} of their rate over the runs",
                                   scope == Scope::network_switch ? "switch " : "", name, percent(loss)),
            .evidence = {fmt::format("{} of its {} decay by more than their noise explains.", open,
                                     count_of(count, "link"))},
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
                                 to_text(trend.recent), inquiry_.day_of(link.last_run)),
                     fmt::format("From run to run it varies by {:.2f}%.", 100 * trend.noise_share)},
        .next_step = fmt::format("Soak it (--profile soak --link {}), as root so that its error rates are read, and "
                                 "clean or swap its cable at the next chance.",
                                 link.id)};
  }

  TrendInquiry& inquiry_;
  const std::vector<LinkHistory>& links_;
  std::vector<std::size_t> judged_;
};

}  // namespace

void judge_decay(TrendInquiry& inquiry) {
  DecayJudge(inquiry).judge();
}

}  // namespace fabric_probe
