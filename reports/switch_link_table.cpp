#include "reports/switch_link_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "reports/link_tables.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_unfolded_switch_links = 16;
constexpr std::size_t most_blamed_switch_links_listed = 32;

GridRow switch_link_row(const SwitchLinkResult& judged) {
  const auto end_or_dash = [](const SwitchLinkEnd& end) { return to_text(end).empty() ? "-" : to_text(end); };
  const SwitchLink& link = judged.link;
  return {{link.id},
          {end_or_dash(link.one_end)},
          {end_or_dash(link.other_end)},
          {link.rate ? fmt::format("{:g}G", link.rate->value) : "-"},
          {std::string(name_of(judged.status)), status_ink(judged.status)}};
}

}  // namespace

std::vector<const SwitchLinkResult*> switch_links_worst_first(const RunResult& result, LinkStatus best_wanted) {
  std::vector<const SwitchLinkResult*> chosen;
  for (const SwitchLinkResult& judged : result.switch_links) {
    if (judged.status >= best_wanted) {
      chosen.push_back(&judged);
    }
  }
  std::ranges::stable_sort(chosen, [](const SwitchLinkResult* a, const SwitchLinkResult* b) {
    return a->status != b->status ? a->status > b->status : natural_less(a->link.id, b->link.id);
  });
  return chosen;
}

void write_switch_link_table(TerminalText& terminal, const RunResult& result, bool all_links) {
  std::map<LinkStatus, std::size_t, std::greater<>> unlisted;
  for (const SwitchLinkResult& judged : result.switch_links) {
    ++unlisted[judged.status];
  }
  // Where none was tested, the coverage says all that there is to say.
  if (unlisted.empty() || (!all_links && unlisted.size() == 1 && unlisted.contains(LinkStatus::untested))) {
    return;
  }
  const bool folds = !all_links && result.switch_links.size() > most_unfolded_switch_links;
  auto listed = switch_links_worst_first(result, folds ? LinkStatus::suspect : LinkStatus::ok);
  listed.resize(std::min(listed.size(), folds ? most_blamed_switch_links_listed : listed.size()));
  std::vector<GridRow> rows;
  for (const SwitchLinkResult* judged : listed) {
    rows.push_back(switch_link_row(*judged));
    --unlisted[judged->status];
  }
  for (const auto& [status, count] : unlisted) {
    if (count > 0) {
      rows.push_back(
          {{count_of(count, "switch link")}, {}, {}, {}, {std::string(name_of(status)), status_ink(status)}});
    }
  }
  terminal.blank_line();
  terminal.grid({{"switch link"}, {"one end"}, {"other end"}, {"speed", true}, {"status"}}, std::move(rows));
}

}  // namespace fabric_probe
