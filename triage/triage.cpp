#include "triage/triage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.hpp"
#include "triage/line_text.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t good_partners_wanted = 3;
constexpr std::size_t most_links_in_a_command = 64;
constexpr std::size_t most_hosts_in_a_command = 64;
constexpr std::size_t most_causes_compared = 64;  // with every other host of the cluster

std::vector<std::string> in_natural_order(std::vector<std::string> names) {
  std::ranges::sort(names, natural_less);
  return names;
}

/// Each of the cause's ends, with a whole host's ports in place of an unknown one.
std::set<PortRef> ports_to_probe(const Job& job, const Cause& cause) {
  std::set<PortRef> ports;
  for (const PortRef& end : cause.worth_probing) {
    const std::vector<PortRef> all = end.port.empty() ? job.cluster.ports_of(end.host) : std::vector<PortRef>();
    ports.insert(all.begin(), all.end());
    if (all.empty()) {
      ports.insert(end);
    }
  }
  return ports;
}

/// The job's own hosts first, since the suspects are known to reach those.
std::vector<std::string> unsuspected_hosts(const Job& job, const Causes& causes) {
  std::set<std::string> suspects;
  for (const Cause& cause : causes) {
    suspects.insert(cause.hosts.begin(), cause.hosts.end());
    for (const PortRef& port : cause.worth_probing) {
      suspects.insert(port.host);
    }
  }
  std::vector<std::string> in_job;
  std::vector<std::string> others;
  for (const auto& [key, host] : job.cluster.hosts()) {
    const auto logged = job.facts.hosts.find(key);
    const bool ran = logged != job.facts.hosts.end() && logged->second.in_job;
    if (!suspects.contains(key) && is_plain_name(host.name) && (ran || !host.ports.empty())) {
      (ran ? in_job : others).push_back(host.name);
    }
  }
  std::ranges::sort(in_job, natural_less);
  std::ranges::sort(others, natural_less);
  in_job.insert(in_job.end(), others.begin(), others.end());
  return in_job;
}

std::string probe_advice(const Job& job, const std::set<PortRef>& ports, const std::vector<std::string>& good_hosts) {
  std::set<std::string> suspects;
  std::vector<std::string> flags;
  bool all_named = true;
  for (const PortRef& port : ports) {
    // Names from a saved run or a map are somebody else's text, and this is for pasting into a shell.
    const std::string host = job.cluster.name_of_host(port.host);
    if (is_plain_name(host)) {
      suspects.insert(host);
    }
    all_named = all_named && is_plain_name(host) && !is_address(host) && is_plain_name(until(port.port, ":")) &&
                leading_number(after(port.port, ":"));
    flags.push_back(" --link " + job.cluster.link_id(port));
  }
  if (suspects.empty() || suspects.size() > most_hosts_in_a_command) {
    return "To test the links, run on the job's hosts: mpirun --timeout 120 --map-by ppr:1:node fabric-probe "
           "--per-link";
  }
  std::vector<std::string> hosts = in_natural_order({suspects.begin(), suspects.end()});
  const std::size_t partners = std::min(good_partners_wanted, good_hosts.size());
  hosts.insert(hosts.end(), good_hosts.begin(), good_hosts.begin() + static_cast<std::ptrdiff_t>(partners));
  const bool few = hosts.size() <= good_partners_wanted;
  flags.resize(all_named && flags.size() <= most_links_in_a_command ? flags.size() : 0);
  return fmt::format(
      "To test the links, {}run: mpirun --timeout 120 -H {} fabric-probe --per-link{}",
      few ? fmt::format("add {} to -H and ", count_of(good_partners_wanted + 1 - hosts.size(), "good host")) : "",
      fmt::join(hosts, ","), fmt::join(in_natural_order(flags), ""));
}

Finding finish_finding(const Job& job, Cause& cause, const std::vector<std::string>& good_hosts) {
  Finding finding = std::move(cause.finding);
  for (const std::string& host : cause.hosts) {
    finding.hosts.push_back(job.cluster.name_of_host(host));
  }
  for (const PortRef& link : cause.links) {
    finding.links.push_back(job.cluster.link_id(link));
  }
  std::ranges::sort(finding.hosts, natural_less);
  std::ranges::sort(finding.links, natural_less);
  if (cause.needs_probe) {
    finding.next_step +=
        (finding.next_step.empty() ? "" : " ") + probe_advice(job, ports_to_probe(job, cause), good_hosts);
  }
  return finding;
}

/// Only those that a finding blames or asks to have probed: a log says nothing good of any link.
std::vector<LinkResult> links_of_interest(const Job& job, const Causes& causes) {
  std::map<PortRef, LinkStatus> statuses;
  for (const Cause& cause : causes) {
    for (const PortRef& port : cause.needs_probe ? ports_to_probe(job, cause) : std::set<PortRef>()) {
      if (job.cluster.port(port) != nullptr) {
        statuses.try_emplace(port, LinkStatus::untested);
      }
    }
    for (const PortRef& port : cause.links) {
      statuses[port] = LinkStatus::suspect;
    }
  }
  std::vector<LinkResult> links;
  for (const auto& [port, status] : statuses) {
    LinkResult& link = links.emplace_back(
        LinkResult{.id = job.cluster.link_id(port), .host = job.cluster.name_of_host(port.host), .status = status});
    if (const KnownPort* const known = job.cluster.port(port)) {
      link.rail = known->rail;
      link.switch_port = known->switch_port ? std::optional(to_text(*known->switch_port)) : std::nullopt;
    }
  }
  std::ranges::sort(links, natural_less, &LinkResult::id);
  return links;
}

void add_reading_gaps(const LogFacts& facts, std::vector<Gap>& gaps) {
  const bool any_recognised = std::ranges::any_of(facts.files, &LogFile::recognised);
  std::vector<std::string> passed_over;
  for (const LogFile& file : facts.files) {
    const std::string name = printable(file.name);
    if (!file.damage.empty()) {
      gaps.push_back({fmt::format("{} after line {}", name, file.lines), printable(file.damage), true});
    }
    if (!file.torn_row.empty()) {
      gaps.push_back({"the last row of " + name, printable(file.torn_row)});
    }
    if (file.recognised) {
      continue;
    }
    // Ranks with nothing to say leave empty files, and folders hold other things too.
    if (!any_recognised || (file.named_by_user && file.lines > 0)) {
      gaps.push_back(
          {name, "no recognisable line of a communication library, a launcher, a kernel log or a table of step timings",
           true});
    } else {
      passed_over.push_back(name);
    }
  }
  if (!passed_over.empty()) {
    gaps.push_back({list_some(passed_over), "no recognisable line"});
  }
  if (facts.lines_dropped > 0) {
    gaps.push_back({count_of(facts.lines_dropped, "line"),
                    "more distinct hosts or errors than are kept; triage fewer jobs at once", true});
  }
}

Verdict triage_verdict(const RunResult& result) {
  const auto stops_testing = [](const Finding& finding) { return info_of(finding.code).traits.blocks_testing; };
  if (std::ranges::any_of(result.not_covered, &Gap::expected) || std::ranges::any_of(result.findings, stops_testing)) {
    return Verdict::incomplete;
  }
  return result.findings.empty() ? Verdict::healthy : Verdict::suspect;
}

}  // namespace

bool any_stopped_the_job(const Causes& causes) {
  return std::ranges::any_of(causes, [](const Cause& cause) { return cause.explains != Explains::nothing; });
}

std::vector<std::string> hosts_to_avoid(const RunResult& result) {
  std::set<std::string> hosts;
  for (const Finding& finding : result.findings) {
    const bool is_the_hosts =
        finding.code == FindingCode::kernel_crash ||
        (finding.code != FindingCode::storage_error &&
         (finding.cause_class == CauseClass::hardware || finding.cause_class == CauseClass::unknown));
    if (is_the_hosts && (finding.scope == Scope::link || finding.scope == Scope::node)) {
      std::ranges::copy_if(finding.hosts, std::inserter(hosts, hosts.end()), [](const std::string& host) {
        return is_plain_name(host) && !is_address(host) && to_lower(host) != "all";  // Slurm's word for every node
      });
    }
  }
  return in_natural_order({hosts.begin(), hosts.end()});
}

RunResult triage(const LogFacts& facts, const TriageOptions& options) {
  Job job(facts, options);
  add_reading_gaps(facts, job.gaps);
  Causes causes;
  for (const auto stage :
       {find_device_errors, find_host_errors, find_flaps, find_port_conditions, find_other_hardware_errors,
        find_hca_mismatches, find_gid_mismatches, find_lost_nodes, find_peer_causes, find_caught_memory_errors,
        find_missing_ranks, find_lagging_ranks, explain_aftermath, find_slow_ranks}) {
    stage(job, causes);
  }
  std::ranges::stable_partition(causes, [](const Cause& cause) { return cause.explains != Explains::nothing; });

  RunResult result{.subject = Subject::logs, .source = Source::imported, .node_count = facts.hosts.size()};
  result.links = links_of_interest(job, causes);
  const std::vector<std::string> good_hosts = unsuspected_hosts(job, causes);
  for (Cause& cause : causes) {
    if (result.findings.size() < most_causes_compared) {
      add_shared_traits(job, cause);
    }
    result.findings.push_back(finish_finding(job, cause, good_hosts));
  }
  result.not_covered = std::move(job.gaps);
  result.verdict = triage_verdict(result);
  return result;
}

std::vector<std::string> named_hosts(const LogFacts& facts, const TriageOptions& options) {
  Job job(facts, options);
  std::set<std::string> names = job.hosts_in_file_names();
  for (const auto& [key, host] : job.cluster.hosts()) {
    names.insert(job.cluster.name_of_host(key));
    names.insert(host.switches.begin(), host.switches.end());
  }
  for (const Clue* clue : job.all_unused()) {
    const std::string& label = clue->event->label;
    names.insert({clue->peer.host, std::ranges::any_of(label, is_digit) ? label : ""});
    // Slurm's "gpu[8-9]" and torchrun's "gpu9.example.com_123_0" name hosts that may have written nothing.
    const std::string_view text = clue->event->quote.text;
    for (const std::string_view name :
         {until(after(text, "srun: error: "), "[:"), until(after(text, "The node '"), "._'")}) {
      names.emplace(is_plain_name(name) ? name : "");
    }
  }
  names.erase("");
  return {names.begin(), names.end()};
}

}  // namespace fabric_probe::logs
