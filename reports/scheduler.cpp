#include "reports/scheduler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ostream>

#include "support/hostlist.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

struct FaultyHost {
  std::string name;                // as Slurm knows it
  std::vector<std::string> drain;  // a phrase for each fault that outlasts the job
};

bool is_plain_in_a_name(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
         letter == '-' || letter == '_' || letter == '.';
}

/// Without its domain, as Slurm names nodes by default. Absent where Slurm could take it for other nodes: "a,b",
/// "n[1-9]", "ALL", or the "n1~2" that tells two nodes of one name apart.
std::optional<std::string> slurm_node_name(const std::string& host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  const std::string name = is_address ? host : host.substr(0, host.find('.'));
  const bool usable =
      !name.empty() && name.front() != '-' && to_lower(name) != "all" && std::ranges::all_of(host, is_plain_in_a_name);
  return usable ? std::optional(name) : std::nullopt;
}

/// "lossy mlx5_3:1 tx". Only characters that mean nothing to a shell or to scontrol are kept.
std::string drain_phrase(const Finding& finding, const std::string& host) {
  constexpr std::size_t most_ports = 2;
  std::vector<std::string> ports;
  for (const std::string& link : finding.links) {
    if (link.starts_with(host + ":")) {
      ports.push_back(link.substr(host.size() + 1));
    }
  }
  std::string phrase(name_of(finding.code));
  phrase += ports.empty() ? "" : " " + list_some(ports, most_ports);
  phrase += finding.part ? " " + *finding.part : "";
  phrase += finding.direction ? fmt::format(" {}", name_of(*finding.direction)) : "";
  std::ranges::replace_if(
      phrase,
      [](char letter) { return !is_plain_in_a_name(letter) && letter != ' ' && letter != ':' && letter != ','; }, '_');
  constexpr std::size_t longest_phrase = 80;
  return phrase.substr(0, longest_phrase);
}

std::vector<FaultyHost> hosts_in_slurm_terms(const SchedulingDecision& decision, std::vector<std::string>& warnings) {
  std::map<std::string, std::vector<std::string>, decltype(&natural_less)> phrases(natural_less);
  std::vector<std::string> unusable;
  for (const ExcludedHost& excluded : decision.excluded) {
    const auto name = slurm_node_name(excluded.host);
    if (!name) {
      unusable.push_back(excluded.host);
      continue;
    }
    std::vector<std::string>& own = phrases[*name];
    for (const Finding* finding : excluded.drain_for) {
      own.push_back(drain_phrase(*finding, excluded.host));
    }
  }
  if (decision.faults_outside_hosts > 0) {
    warnings.push_back(fmt::format("no host is named for {} in a path, switch, rail or the fabric; see the table",
                                   count_of(decision.faults_outside_hosts, "confirmed fault")));
  }
  if (!unusable.empty()) {
    warnings.push_back("faulty, but left out as no valid Slurm node name: " + list_some(unusable));
  }
  std::vector<FaultyHost> hosts;
  hosts.reserve(phrases.size());
  for (auto& [name, own] : phrases) {
    hosts.push_back({name, std::move(own)});
  }
  return hosts;
}

std::string drain_reason(const std::vector<std::string>& phrases, Source source) {
  constexpr std::size_t most_phrases = 3;
  const std::span shown = std::span(phrases).first(std::min(phrases.size(), most_phrases));
  return fmt::format("{}fabric-probe: {}{}", source == Source::simulated ? "[simulated] " : "", fmt::join(shown, "; "),
                     phrases.size() > shown.size() ? fmt::format("; {} more", phrases.size() - shown.size()) : "");
}

void write_one_reason(std::ostream& out, const std::vector<FaultyHost>& hosts, const RunResult& result) {
  std::vector<std::string> phrases;
  for (const FaultyHost& host : hosts) {
    for (const std::string& phrase : host.drain) {
      phrases.push_back(result.node_count == 1 ? phrase : host.name + " " + phrase);
    }
  }
  if (!phrases.empty()) {
    out << drain_reason(phrases, result.source) << '\n';
  }
}

void write_drain_commands(std::ostream& out, const std::vector<FaultyHost>& hosts, Source source) {
  for (const FaultyHost& host : hosts) {
    if (!host.drain.empty()) {
      out << fmt::format("{}scontrol update NodeName={} State=DRAIN Reason='{}'\n",
                         source == Source::simulated ? "# simulated, do not run: " : "", host.name,
                         drain_reason(host.drain, source));
    }
  }
}

}  // namespace

std::vector<std::string> write_slurm_answer(std::ostream& out, const RunResult& result,
                                            const SchedulingDecision& decision, SlurmAnswer answer) {
  std::vector<std::string> warnings;
  const std::vector<FaultyHost> hosts = hosts_in_slurm_terms(decision, warnings);
  if (result.verdict == Verdict::incomplete) {
    warnings.emplace_back("the result is incomplete, so a host that is not named may still be faulty");
  }
  if (result.source == Source::simulated) {
    warnings.emplace_back("this answer is about a simulated fabric");
  }
  if (answer == SlurmAnswer::reason) {
    write_one_reason(out, hosts, result);
  } else if (answer == SlurmAnswer::drain) {
    write_drain_commands(out, hosts, result.source);
  } else if (!hosts.empty()) {
    std::vector<std::string> names(hosts.size());
    std::ranges::transform(hosts, names.begin(), &FaultyHost::name);
    out << to_hostlist(names) << '\n';
  }
  return warnings;
}

}  // namespace fabric_probe
