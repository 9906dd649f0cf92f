#include "diagnosis/check_command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <deque>

#include "record/part_lookup.hpp"

namespace fabric_probe {
namespace {

// Three hosts on a leaf tell one's cable from another's, and two more on another leaf tell those from the uplinks.
constexpr std::size_t check_hosts_near = 3;
constexpr std::size_t check_hosts_in_all = 5;
constexpr std::size_t check_hosts_on_a_side = 4;
constexpr std::size_t most_check_hosts = 16;
constexpr Seconds launch_allowance{60};
constexpr Seconds default_soak_deadline{600};

void add_host_once(CheckCommands::Words& hosts, std::string_view host) {
  if (std::ranges::count(hosts, host) == 0) {
    hosts.emplace_back(host);
  }
}

/// Without those that chose the run's links or its output.
CheckCommands::Words options_to_repeat(const std::vector<std::string>& command, bool keep_timing) {
  constexpr auto with_value =
      std::to_array<std::string_view>({"--out", "--link", "--since", "--format", "--slurm", "--need", "--metrics"});
  constexpr auto timing = std::to_array<std::string_view>({"--profile", "--deadline", "--duration"});
  CheckCommands::Words options;
  for (std::size_t at = 1; at < command.size(); ++at) {
    const std::string& word = command[at];
    const std::string flag = word.substr(0, word.find('='));
    if (std::ranges::count(with_value, flag) > 0 || (!keep_timing && std::ranges::count(timing, flag) > 0)) {
      at += flag == word ? 1 : 0;
    } else if (word != "--per-link") {
      options.push_back(word);
    }
  }
  return options;
}

}  // namespace

CheckCommands::CheckCommands(const RunResult& result, const RunRecord* record, std::string saved_run)
    : result_(result), record_(record), saved_run_(std::move(saved_run)) {
  for (const LinkResult& link : result.links) {
    links_.emplace(link.id, &link);
    by_rail_[link.rail].push_back(&link);
    if (link.switch_port) {
      by_switch_[switch_of(link)].push_back(&link);
    }
  }
  for (const SwitchLinkResult& judged : result.switch_links) {
    const std::string& one = judged.link.one_end.place.switch_name;
    const std::string& other = judged.link.other_end.place.switch_name;
    if (!one.empty() && !other.empty()) {
      cabled_switches_[one].push_back(other);
      cabled_switches_[other].push_back(one);
    }
  }
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::note) {
      troubled_hosts_.insert(finding.hosts.begin(), finding.hosts.end());
    }
  }
}

const LinkResult* CheckCommands::link_named(std::string_view id) const {
  const auto found = links_.find(id);
  return found == links_.end() ? nullptr : found->second;
}

/// Healthy hosts first. One that a finding names may be drained, so it comes last.
void CheckCommands::add_partners(Words& hosts, std::span<const LinkResult* const> links, std::size_t total) const {
  for (const auto& [worst, allow_troubled] :
       {std::pair(LinkStatus::ok, false), std::pair(LinkStatus::affected, false), std::pair(LinkStatus::ok, true)}) {
    for (std::size_t at = 0; at < links.size() && hosts.size() < total; ++at) {
      if (links[at]->status <= worst && (allow_troubled || !troubled_hosts_.contains(links[at]->host))) {
        add_host_once(hosts, links[at]->host);
      }
    }
  }
}

void CheckCommands::add_hosts_off_switch(Words& hosts, const LinkResult& beside, std::size_t total) const {
  constexpr std::size_t enough_to_choose_from = 256;
  const Links& rail = by_rail_.at(beside.rail);
  Links elsewhere;
  for (std::size_t at = 0; at < rail.size() && elsewhere.size() < enough_to_choose_from; ++at) {
    if (switch_of(*rail[at]) != switch_of(beside)) {
      elsewhere.push_back(rail[at]);
    }
  }
  add_partners(hosts, elsewhere, total);
  add_partners(hosts, rail, total);
}

/// The shortest routes between a switch nearer to one end and a switch nearer to the other may cross the cable. It
/// takes two leaves on the far side to tell the cable from theirs.
CheckCommands::Words CheckCommands::hosts_either_side(std::span<const SwitchLinkEnd> ends) const {
  std::deque<std::pair<std::string_view, std::size_t>> waiting;  // a switch, and the end that it is nearer to
  std::unordered_set<std::string_view> reached;
  for (std::size_t side = 0; side < ends.size(); ++side) {
    if (const std::string& name = ends[side].place.switch_name; !name.empty() && reached.insert(name).second) {
      waiting.emplace_back(name, side);
    }
  }
  std::map<std::optional<int>, std::array<Words, 2>> by_rail;
  Words best;
  for (; !waiting.empty() && best.size() < check_hosts_near + check_hosts_on_a_side; waiting.pop_front()) {
    const auto [name, side] = waiting.front();
    if (const auto links = by_switch_.find(name); links != by_switch_.end()) {
      auto& sides = by_rail[links->second.front()->rail];
      const std::size_t wanted = name == ends[side].place.switch_name ? check_hosts_near : check_hosts_on_a_side / 2;
      add_partners(sides.at(side), links->second, std::min(sides.at(side).size() + wanted, check_hosts_on_a_side));
      Words both = sides[0];
      std::ranges::for_each(sides[1], [&](const std::string& host) { add_host_once(both, host); });
      if (!sides[0].empty() && !sides[1].empty() && both.size() > best.size()) {
        best = std::move(both);
      }
    }
    if (const auto next = cabled_switches_.find(name); next != cabled_switches_.end()) {
      for (const std::string_view neighbour : next->second) {
        if (reached.insert(neighbour).second) {
          waiting.emplace_back(neighbour, side);
        }
      }
    }
  }
  return best;
}

CheckCommands::Words CheckCommands::hosts_routed_over(std::span<const SwitchLinkEnd> ends) const {
  Words hosts;
  for (std::size_t at = 0; record_ != nullptr && at < record_->routes.size() && hosts.size() < check_hosts_in_all;
       ++at) {
    if (const TracedRoute& route = record_->routes[at]; enters_by_any(route.trace, ends)) {
      add_host_once(hosts, record_->node_of(route.sender).host);
      add_host_once(hosts, record_->node_of(route.receiver).host);
    }
  }
  return hosts;
}

/// Those on a leaf and some elsewhere; for a spine, those of its leaves.
CheckCommands::Words CheckCommands::hosts_near(const std::string& switch_name) const {
  Words hosts;
  if (const auto links = by_switch_.find(switch_name); links != by_switch_.end()) {
    add_partners(hosts, links->second, check_hosts_near);
    add_hosts_off_switch(hosts, *links->second.front(), hosts.size() + check_hosts_near);
  } else if (const auto next = cabled_switches_.find(switch_name); next != cabled_switches_.end()) {
    for (std::size_t at = 0; at < next->second.size() && hosts.size() < check_hosts_in_all; ++at) {
      hosts =
          hosts_either_side(std::array{SwitchLinkEnd{{switch_name}}, SwitchLinkEnd{{std::string(next->second[at])}}});
    }
  }
  return hosts;
}

CheckCommands::Words CheckCommands::command(Words hosts, const std::string& link,
                                            std::span<const Finding* const> against) const {
  if (result_.subject == Subject::optics) {
    return {};  // a saved reading names no host
  }
  if (result_.subject == Subject::local_check || result_.subject == Subject::switches) {
    return {"fabric-probe", std::string(name_of(result_.subject))};
  }
  const bool repeats_a_probe = record_ != nullptr && result_.source != Source::imported;
  const ProbeSettings settings = repeats_a_probe ? record_->header.settings : ProbeSettings{};
  // A short run can fall between two flaps.
  const bool needs_soak = settings.profile != Profile::soak && std::ranges::any_of(against, [](const Finding* finding) {
                            return finding->code == FindingCode::flapping;
                          });
  Words words;
  if (result_.source != Source::simulated) {
    for (const auto& [rail, links] : by_rail_) {
      add_partners(hosts, links, check_hosts_near + 1);
    }
    const Seconds timeout = (needs_soak ? default_soak_deadline : settings.deadline) + launch_allowance;
    words = {"mpirun", "--timeout", fmt::format("{:.0f}", timeout.count()), "-H",
             hosts.empty() ? "HOSTS" : fmt::format("{}", fmt::join(hosts, ","))};
  }
  words.insert(words.end(), {"fabric-probe", "--per-link"});
  if (!link.empty() && result_.source != Source::imported) {
    words.insert(words.end(), {"--link", link});
    if (!saved_run_.empty()) {
      words.insert(words.end(), {"--since", saved_run_});
    }
  }
  if (needs_soak) {
    words.insert(words.end(), {"--profile", "soak"});
  }
  if (repeats_a_probe) {
    std::ranges::move(options_to_repeat(record_->header.command, !needs_soak), std::back_inserter(words));
  }
  return words;
}

CheckCommands::Words CheckCommands::of_link(const std::string& id, std::span<const Finding* const> against) const {
  const LinkResult* const link = link_named(id);
  Words hosts{link != nullptr ? link->host : id.substr(0, id.find(':'))};
  if (link != nullptr && link->switch_port) {
    add_partners(hosts, by_switch_.at(switch_of(*link)), check_hosts_near);
  }
  if (link != nullptr) {
    add_hosts_off_switch(hosts, *link, check_hosts_in_all);
  }
  return command(std::move(hosts), id, against);
}

CheckCommands::Words CheckCommands::of_switch_link(const std::string& id, std::span<const SwitchLinkEnd> ends,
                                                   std::span<const Finding* const> against) const {
  Words hosts = hosts_either_side(ends);
  if (hosts.empty()) {
    hosts = hosts_routed_over(ends);
  }
  for (std::size_t side = 0; side < ends.size() && hosts.empty(); ++side) {
    hosts = hosts_near(ends[side].place.switch_name);
  }
  return command(std::move(hosts), id, against);
}

CheckCommands::Words CheckCommands::of_switch(const std::string& name) const {
  return command(hosts_near(name), "", {});
}

CheckCommands::Words CheckCommands::of_finding(const Finding& finding) const {
  const std::array against{&finding};
  if (finding.scope == Scope::switch_link && finding.part) {
    return of_switch_link(*finding.part, finding.ends, against);
  }
  if (finding.links.size() == 1) {
    return of_link(finding.links.front(), against);
  }
  Words hosts = finding.part && finding.hosts.empty() ? hosts_near(*finding.part) : Words{};
  for (std::size_t at = 0; at < finding.hosts.size() && hosts.size() < most_check_hosts; ++at) {
    add_host_once(hosts, finding.hosts[at]);
  }
  for (const auto* ids : {&finding.links, &finding.candidates}) {
    for (std::size_t at = 0; at < ids->size() && hosts.size() < most_check_hosts; ++at) {
      if (const LinkResult* const link = link_named((*ids)[at])) {
        add_host_once(hosts, link->host);
      }
    }
  }
  if (hosts.empty() && !finding.candidates.empty()) {
    if (const SwitchLinkResult* const cable = switch_link_with_id(result_, finding.candidates.front())) {
      const std::array ends{cable->link.one_end, cable->link.other_end};
      hosts = hosts_either_side(ends);
      hosts = hosts.empty() ? hosts_routed_over(ends) : hosts;
    }
  }
  // Where it names no place, the links that suffer from it show it.
  const bool unplaced = hosts.empty();
  for (std::size_t at = 0; unplaced && at < result_.links.size() && hosts.size() < most_check_hosts; ++at) {
    if (result_.links[at].status == LinkStatus::affected) {
      add_host_once(hosts, result_.links[at].host);
    }
  }
  if (!by_rail_.empty()) {
    add_partners(hosts, by_rail_.begin()->second, hosts.size() + check_hosts_near);
  }
  return command(std::move(hosts), "", against);
}

}  // namespace fabric_probe
