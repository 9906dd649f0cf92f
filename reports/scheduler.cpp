#include "reports/scheduler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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
  bool over_the_limit = false;
};

bool is_plain_in_a_name(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
         letter == '-' || letter == '_' || letter == '.';
}

std::string without_domain(const std::string& host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? host : host.substr(0, host.find('.'));
}

/// Kubernetes names a node by its whole host name, in lower case.
std::optional<std::string> kubernetes_node_name(const std::string& host) {
  const bool usable = !host.empty() && host.front() != '-' && std::ranges::all_of(host, is_plain_in_a_name);
  return usable ? std::optional(to_lower(host)) : std::nullopt;
}

std::string_view command_prefix(Source source) {
  return source == Source::simulated ? "# simulated, do not run: " : "";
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

void warn_of_unusable_names(const std::vector<std::string>& hosts, std::vector<std::string>& warnings) {
  if (!hosts.empty()) {
    warnings.push_back("left out as no valid node name: " + list_some(hosts));
  }
}

std::vector<FaultyHost> faulty_hosts(const SchedulingDecision& decision, auto node_name,
                                     std::vector<std::string>& warnings) {
  std::vector<FaultyHost> hosts;
  std::vector<std::string> unusable;
  for (const ExcludedHost& excluded : decision.excluded) {
    const std::optional<std::string> name = node_name(excluded.host);
    if (!name) {
      unusable.push_back(excluded.host);
      continue;
    }
    FaultyHost& host = hosts.emplace_back(FaultyHost{.name = *name, .over_the_limit = excluded.over_the_limit});
    for (const Finding* finding : excluded.drain_for) {
      host.drain.push_back(drain_phrase(*finding, excluded.host));
    }
  }
  if (decision.faults_outside_hosts > 0) {
    warnings.push_back(fmt::format("no host is named for {} in a path, switch, rail or the fabric; see the table",
                                   count_of(decision.faults_outside_hosts, "confirmed fault")));
  }
  warn_of_unusable_names(unusable, warnings);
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

/// One for each host that is to leave service, up to the limit.
void write_removals(std::ostream& out, const std::vector<FaultyHost>& hosts, const RunResult& result, std::size_t limit,
                    auto command, std::vector<std::string>& warnings) {
  std::vector<std::string> spared;
  for (const FaultyHost& host : hosts) {
    if (host.over_the_limit) {
      spared.push_back(host.name);
    } else if (!host.drain.empty()) {
      out << command_prefix(result.source) << command(host) << '\n';
    }
  }
  if (!spared.empty()) {
    warnings.push_back(fmt::format(
        "the commands stop at {} of {}, as drain-share says; so many faults may share a cause. Also faulty: {}", limit,
        count_of(result.node_count, "node"), to_hostlist(spared)));
    out << "# " << warnings.back() << '\n';
  }
}

void warn_of_the_result(const RunResult& result, bool names_faulty_hosts, std::vector<std::string>& warnings) {
  if (result.verdict == Verdict::incomplete && names_faulty_hosts) {
    warnings.emplace_back("the result is incomplete, so a host that is not named may still be faulty");
  }
  if (result.source == Source::simulated) {
    warnings.emplace_back("this answer is about a simulated fabric");
  }
}

}  // namespace

SlurmNames::SlurmNames(const RunResult& result) {
  for (const LinkResult& link : result.links) {
    hosts_by_name_[without_domain(link.host)].insert(link.host);
  }
}

std::optional<std::string> SlurmNames::of(const std::string& host) const {
  const std::string name = without_domain(host);
  const auto namesakes = hosts_by_name_.find(name);
  const bool is_anothers =
      name != host && namesakes != hosts_by_name_.end() && namesakes->second.size() > namesakes->second.count(host);
  const bool usable = !name.empty() && name.front() != '-' && to_lower(name) != "all" &&
                      std::ranges::all_of(host, is_plain_in_a_name) && !is_anothers;
  return usable ? std::optional(name) : std::nullopt;
}

std::vector<std::string> write_hostlist(std::ostream& out, const std::vector<std::string>& hosts,
                                        const RunResult& result) {
  const SlurmNames slurm(result);
  std::vector<std::string> names;
  std::vector<std::string> unusable;
  for (const std::string& host : hosts) {
    const auto name = slurm.of(host);
    (name ? names : unusable).push_back(name.value_or(host));
  }
  if (!names.empty()) {
    out << to_hostlist(names) << '\n';
  }
  std::vector<std::string> warnings;
  warn_of_unusable_names(unusable, warnings);
  return warnings;
}

std::string resume_command(const std::string& host, const RunResult& result) {
  const auto name = SlurmNames(result).of(host);
  return name ? fmt::format("{}scontrol update NodeName={} State=RESUME", command_prefix(result.source), *name) : "";
}

std::vector<std::string> write_slurm_answer(std::ostream& out, const RunResult& result,
                                            const SchedulingDecision& decision, SlurmAnswer answer) {
  std::vector<std::string> warnings;
  const auto hosts = [&, slurm = SlurmNames(result)] {
    return faulty_hosts(decision, [&](const std::string& host) { return slurm.of(host); }, warnings);
  };
  const auto drain = [&](const FaultyHost& host) {
    return fmt::format("scontrol update NodeName={} State=DRAIN Reason='{}'", host.name,
                       drain_reason(host.drain, result.source));
  };
  switch (answer) {
    case SlurmAnswer::exclude: {
      std::vector<std::string> names;
      std::ranges::transform(hosts(), std::back_inserter(names), &FaultyHost::name);
      write_hostlist(out, names, result);
      break;
    }
    case SlurmAnswer::reason:
      write_one_reason(out, hosts(), result);
      break;
    case SlurmAnswer::drain:
      write_removals(out, hosts(), result, decision.drain_limit, drain, warnings);
      break;
    case SlurmAnswer::resume:
      for (const std::string& host : decision.repaired) {
        if (const std::string command = resume_command(host, result); !command.empty()) {
          out << command << '\n';
        } else {
          warn_of_unusable_names({host}, warnings);
        }
      }
      break;
    case SlurmAnswer::use:
    case SlurmAnswer::avoid:
      warnings = write_hostlist(out, answer == SlurmAnswer::use ? decision.good : decision.to_avoid, result);
      break;
  }
  warn_of_the_result(result, answer != SlurmAnswer::use && answer != SlurmAnswer::resume, warnings);
  return warnings;
}

std::vector<std::string> write_kubernetes_answer(std::ostream& out, const RunResult& result,
                                                 const SchedulingDecision& decision, KubernetesAnswer answer) {
  std::vector<std::string> warnings;
  if (answer == KubernetesAnswer::cordon) {
    const auto cordon = [&](const FaultyHost& host) {
      return fmt::format("kubectl cordon {}  # {}", host.name, drain_reason(host.drain, result.source));
    };
    write_removals(out, faulty_hosts(decision, kubernetes_node_name, warnings), result, decision.drain_limit, cordon,
                   warnings);
  } else {
    for (const std::string& host : decision.repaired) {
      if (const auto name = kubernetes_node_name(host)) {
        out << command_prefix(result.source) << "kubectl uncordon " << *name << '\n';
      } else {
        warn_of_unusable_names({host}, warnings);
      }
    }
  }
  warn_of_the_result(result, answer == KubernetesAnswer::cordon, warnings);
  return warnings;
}

}  // namespace fabric_probe
