#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/text.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

using TraitValues = std::set<std::string>;

/// Of the port, else of all the host's.
TraitValues switches_of(const Job& job, const PortRef& end) {
  if (const KnownPort* const port = job.cluster.port(end); port != nullptr && port->switch_port) {
    return {port->switch_port->switch_name};
  }
  const auto host = job.cluster.hosts().find(end.host);
  return host == job.cluster.hosts().end() ? TraitValues() : host->second.switches;
}

void keep_common_values(std::optional<TraitValues>& common, const TraitValues& values) {
  common = common.value_or(values);
  std::erase_if(*common, [&](const std::string& value) { return !values.contains(value); });
}

void add_trait(const Job& job, const std::set<std::string>& affected, std::string_view trait,
               const std::function<TraitValues(const KnownHost&)>& values_of, Finding& finding) {
  std::optional<TraitValues> common;
  std::map<std::string, std::size_t> others_with;
  std::size_t others = 0;
  for (const std::string& key : affected) {
    const auto host = job.cluster.hosts().find(key);
    keep_common_values(common, host == job.cluster.hosts().end() ? TraitValues() : values_of(host->second));
  }
  common->erase("");
  if (common->empty()) {
    return;
  }
  for (const auto& [key, host] : job.cluster.hosts()) {
    TraitValues values = affected.contains(key) ? TraitValues() : values_of(host);
    values.erase("");
    others += values.empty() ? 0 : 1;
    for (const std::string& value : values) {
      ++others_with[value];
    }
  }
  // Worth saying only where chance would seldom put them all on one value.
  constexpr double most_chance = 0.05;
  std::vector<std::string> distinctive;
  std::size_t sharing = 0;
  for (const std::string& value : *common) {
    const double share =
        static_cast<double>(others_with[value] + affected.size()) / static_cast<double>(others + affected.size());
    if (others > 0 && (others_with[value] == 0 || std::pow(share, affected.size() - 1) < most_chance)) {
      distinctive.push_back(printable(value));
      sharing = std::max(sharing, others_with[value]);
    }
  }
  if (!distinctive.empty()) {
    finding.evidence.push_back(fmt::format(
        "{} {} {} {}; {} of the {} {}",
        affected.size() > 1 ? fmt::format("All {} hosts", affected.size()) : job.names(affected),
        affected.size() > 1 ? "share" : "has", trait, list_some(distinctive),
        sharing == 0 ? "none" : std::to_string(sharing), count_of(others, "other host"), sharing > 1 ? "do" : "does"));
  }
}

}  // namespace

std::optional<std::string> common_switch(const Job& job, const std::set<PortRef>& ends) {
  std::optional<TraitValues> common;
  for (const PortRef& end : ends) {
    keep_common_values(common, switches_of(job, end));
  }
  return common && common->size() == 1 ? std::optional(*common->begin()) : std::nullopt;
}

void add_shared_traits(const Job& job, Cause& cause) {
  const std::set<std::string>& affected = cause.hosts.empty() ? cause.affected : cause.hosts;
  if (affected.empty() || cause.finding.scope == Scope::path) {
    return;
  }
  if (affected.size() > 1) {
    add_trait(job, affected, "switch", [](const KnownHost& host) { return host.switches; }, cause.finding);
  }
  add_trait(job, affected, "kernel", [](const KnownHost& host) { return TraitValues{host.kernel}; }, cause.finding);
  add_trait(
      job, affected, "adapter firmware",
      [](const KnownHost& host) {
        TraitValues versions;
        for (const KnownPort& port : host.ports) {
          versions.insert(port.firmware);
        }
        return versions;
      },
      cause.finding);
}

}  // namespace fabric_probe::logs
