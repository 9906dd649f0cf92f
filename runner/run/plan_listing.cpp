#include "runner/run/plan_listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>
#include <set>

#include "runner/schedule/schedule.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_links_in_a_short_plan = 32;

struct ExcludedPort {
  std::string id;
  std::string reason;
};

std::vector<ExcludedPort> excluded_ports(const RunRecord& record) {
  std::vector<ExcludedPort> excluded;
  for (const NodeInventory& node : record.nodes) {
    for (const PortInventory& port : node.ports) {
      if (port.use != PortUse::rail) {
        excluded.push_back({fmt::format("{}:{}:{}", node.host, port.device, port.number),
                            port.use_reason.empty() ? std::string(name_of(port.use)) : port.use_reason});
      }
    }
  }
  return excluded;
}

Seconds longest_flow_of(const Round& round) {
  return round.empty() ? Seconds(0) : std::ranges::max(round, {}, &FlowPlan::duration).duration;
}

/// Of a healthy run: retests come on top.
Seconds estimated_time_of(const ProbePlan& plan) {
  return std::min(expected_time(plan.rounds), plan.record.header.settings.deadline);
}

std::map<int, std::vector<std::string>> link_ids_by_rail(const RunRecord& record) {
  std::map<int, std::vector<std::string>> rails;
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    rails[record.links[link].rail].push_back(record.link_id(link));
  }
  return rails;
}

std::optional<std::string> gpu_address_of(const RunRecord& record, const FlowEndpoint& end) {
  return end.gpu ? std::optional(to_text(record.node_of(end.link).gpus[*end.gpu].pci)) : std::nullopt;
}

std::string planned_end_text(const RunRecord& record, const FlowEndpoint& end) {
  const auto gpu = gpu_address_of(record, end);
  return printable(record.link_id(end.link)) + (gpu ? " (GPU " + *gpu + ")" : "");
}

void list_planned_links(std::ostream& out, const RunRecord& record) {
  std::size_t width = 4;
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    width = std::max(width, printable(record.link_id(link)).size());
  }
  constexpr std::string_view row = "{:<{}}  {:>4}  {:<7}  {:>11}  {}\n";
  out << '\n' << fmt::format(row, "link", width, "rail", "state", "speed", "switch port");
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    const PortInventory& port = record.port_of(link);
    const auto& switch_port = record.links[link].switch_port;
    out << fmt::format(row, printable(record.link_id(link)), width, record.links[link].rail, name_of(port.state),
                       port.rate && !port.software ? to_text(*port.rate) : "-",
                       switch_port ? printable(to_text(*switch_port)) : "-");
  }
}

void list_left_out(std::ostream& out, const RunRecord& record, bool all) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const ExcludedPort& port : excluded_ports(record)) {
    by_reason[port.reason].push_back(port.id);
  }
  for (const LostNode& lost : record.lost_nodes) {
    by_reason["node lost: " + lost.reason].push_back(record.nodes[lost.node].host);
  }
  out << (by_reason.empty() ? "" : "\nLeft out:\n");
  for (const auto& [reason, ids] : by_reason) {
    out << fmt::format("  {}: {}\n", printable(all ? list_some(ids, ids.size()) : list_some(ids)), printable(reason));
  }
}

void list_planned_rounds(std::ostream& out, const ProbePlan& plan, bool all) {
  out << (plan.rounds.empty() ? "" : "\n");
  std::size_t number = 0;
  for (const Round& round : plan.rounds) {
    std::set<std::string> kinds;
    for (const FlowPlan& flow : round) {
      const std::string_view name = flow.kind == FlowKind::write ? name_of(flow.purpose) : name_of(flow.kind);
      kinds.insert(fmt::format("{}{}", name, flow.uses_gpu() ? " in GPU memory" : ""));
    }
    out << fmt::format("round {}: {} of {:g} s ({})\n", ++number, count_of(round.size(), "flow"),
                       longest_flow_of(round).count(), list_some(std::vector(kinds.begin(), kinds.end())));
    for (const FlowPlan& flow : all ? std::span(round) : std::span<const FlowPlan>()) {
      out << fmt::format("  {} -> {}\n", planned_end_text(plan.record, flow.sender),
                         planned_end_text(plan.record, flow.receiver));
    }
  }
}

using PlanJson = nlohmann::ordered_json;

template <typename Value>
PlanJson plan_value_or_null(const std::optional<Value>& value) {
  return value ? PlanJson(*value) : PlanJson(nullptr);
}

/// One element at a time, since a large plan has a million flows.
template <typename Items, typename ToJson>
void write_plan_array(std::ostream& out, std::string_view name, const Items& items, ToJson to_json) {
  out << ",\n \"" << name << "\": [";
  const char* separator = "\n  ";
  for (const auto& item : items) {
    out << std::exchange(separator, ",\n  ") << to_json(item).dump(-1, ' ', true, PlanJson::error_handler_t::replace);
  }
  out << ']';
}

PlanJson planned_round_json(const RunRecord& record, const Round& round) {
  PlanJson flows = PlanJson::array();
  for (const FlowPlan& flow : round) {
    flows.push_back({{"src", record.link_id(flow.sender.link)},
                     {"dst", record.link_id(flow.receiver.link)},
                     {"src_gpu", plan_value_or_null(gpu_address_of(record, flow.sender))},
                     {"dst_gpu", plan_value_or_null(gpu_address_of(record, flow.receiver))},
                     {"purpose", name_of(flow.purpose)},
                     {"kind", name_of(flow.kind)},
                     {"message_bytes", plan_value_or_null(flow.message_bytes)}});
  }
  return {{"duration_s", longest_flow_of(round).count()}, {"flows", std::move(flows)}};
}

}  // namespace

void write_plan_table(std::ostream& out, const ProbePlan& plan, bool all) {
  const RunRecord& record = plan.record;
  const ProbeSettings& settings = record.header.settings;
  const auto rails = link_ids_by_rail(record);
  const bool in_full = all || record.links.size() <= most_links_in_a_short_plan;
  out << fmt::format("DRY RUN  {}, nothing sent  ({}, {}){}\n", count_of(record.links.size(), "link"),
                     count_of(record.nodes.size(), "node"), count_of(rails.size(), "rail"),
                     record.header.source == Source::simulated ? "  [simulated]" : "")
      << fmt::format("{} profile, seed {}: {}, about {:.1f} s before any retests (deadline {:g} s)\n",
                     name_of(settings.profile), settings.seed, count_of(plan.rounds.size(), "round"),
                     estimated_time_of(plan).count(), settings.deadline.count());
  if (!in_full) {
    out << '\n';
    for (const auto& [rail, ids] : rails) {
      out << fmt::format("rail {}: {}\n", rail, printable(list_some(ids)));
    }
  } else if (!record.links.empty()) {
    list_planned_links(out, record);
  }
  list_left_out(out, record, in_full);
  list_planned_rounds(out, plan, in_full);
  out << (in_full ? "" : "\n--all lists every link and flow.\n");
}

void write_plan_json(std::ostream& out, const ProbePlan& plan) {
  const RunRecord& record = plan.record;
  const ProbeSettings& settings = record.header.settings;
  out << fmt::format(R"({{"schema": 1, "source": "{}", "dry_run": true, "profile": "{}", "seed": {}, "nodes": {}, )"
                     R"("rails": {}, "deadline_s": {}, "estimated_s": {})",
                     name_of(record.header.source), name_of(settings.profile), settings.seed, record.nodes.size(),
                     link_ids_by_rail(record).size(), settings.deadline.count(), estimated_time_of(plan).count());
  write_plan_array(out, "links", record.links, [&](const Link& link) {
    const auto index = static_cast<LinkIndex>(&link - record.links.data());
    return PlanJson{{"id", record.link_id(index)},
                    {"host", record.node_of(index).host},
                    {"rail", link.rail},
                    {"state", name_of(record.port_of(index).state)},
                    {"switch_port", link.switch_port ? PlanJson(to_text(*link.switch_port)) : PlanJson(nullptr)}};
  });
  write_plan_array(out, "excluded", excluded_ports(record),
                   [](const ExcludedPort& port) { return PlanJson{{"id", port.id}, {"reason", port.reason}}; });
  write_plan_array(out, "lost_nodes", record.lost_nodes, [&](const LostNode& lost) {
    return PlanJson{{"host", record.nodes[lost.node].host}, {"reason", lost.reason}};
  });
  write_plan_array(out, "rounds", plan.rounds, [&](const Round& round) { return planned_round_json(record, round); });
  out << "}\n";
}

}  // namespace fabric_probe
