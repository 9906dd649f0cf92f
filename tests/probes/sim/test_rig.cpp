#include "tests/probes/sim/test_rig.hpp"

#include <algorithm>
#include <map>

namespace fabric_probe::sim {
namespace {

constexpr Seconds rig_timeout{5};

/// Ends are numbered 2 * flow for the sender, and one more for the receiver.
using EndsByNode = std::map<NodeIndex, std::vector<std::size_t>>;

template <typename Answer, typename Step, typename EntryOf>
std::vector<Answer> take_step(Cluster& cluster, const EndsByNode& ends, std::size_t end_count, EntryOf entry_of) {
  std::vector<Call> calls;
  for (const auto& [node, own] : ends) {
    std::vector<decltype(entry_of(0))> entries;
    std::ranges::transform(own, std::back_inserter(entries), entry_of);
    calls.push_back({node, Step{entries}});
  }
  const auto replies = cluster.exchange(calls, rig_timeout);
  std::vector<Answer> answers(end_count);
  for (std::size_t call = 0; call < calls.size(); ++call) {
    const auto& own = ends.at(calls[call].node);
    for (std::size_t at = 0; replies[call] && at < own.size(); ++at) {
      answers[own[at]] = std::get<std::vector<Answer>>(*replies[call]).at(at);
    }
  }
  return answers;
}

}  // namespace

TestRig::TestRig(const std::string& fields) : simulation_("{" + fields + "}", "rig") {
  std::vector<Call> calls;
  for (NodeIndex node = 0; node < simulation_.cluster().hosts().size(); ++node) {
    calls.push_back({node, DiscoverRequest{}});
  }
  for (const auto& reply : simulation_.cluster().exchange(calls, rig_timeout)) {
    inventories_.push_back(reply ? std::get<NodeInventory>(*reply) : NodeInventory{});
  }
}

NodeSnapshot TestRig::snapshot(NodeIndex node) {
  return std::get<NodeSnapshot>(simulation_.cluster().exchange({{node, SnapshotRequest{}}}, rig_timeout)[0].value());
}

std::vector<FlowSample> TestRig::run_together(const std::vector<RigFlow>& flows) {
  Cluster& cluster = simulation_.cluster();
  const std::size_t count = 2 * flows.size();
  EndsByNode ends;
  for (std::size_t end = 0; end < count; ++end) {
    ends[end % 2 == 0 ? flows[end / 2].from : flows[end / 2].to].push_back(end);
  }
  const auto prepared = take_step<PreparedEnd, PrepareRequest>(cluster, ends, count, [&](std::size_t end) {
    const RigFlow& flow = flows[end / 2];
    const PortIndex port = end % 2 == 0 ? flow.from_port : flow.to_port;
    return FlowEnd{.flow_id = next_flow_id_ + end / 2,
                   .role = end % 2 == 0 ? FlowRole::sender : FlowRole::receiver,
                   .port = port,
                   .gpu = flow.gpu ? std::optional{port} : std::nullopt,
                   .duration = flow.duration,
                   .message_bytes = flow.message_bytes,
                   .flow_label = flow.label,
                   .one_route = flow.one_route};
  });
  next_flow_id_ += flows.size();
  const auto connected = take_step<ConnectedEnd, ConnectRequest>(
      cluster, ends, count, [&](std::size_t end) { return prepared[end ^ 1].address; });
  const auto measured = take_step<MeasuredEnd, MeasureRequest>(cluster, ends, count, [](std::size_t) { return true; });
  const auto finished = take_step<FinishedEnd, FinishRequest>(
      cluster, ends, count, [&](std::size_t end) { return measured[end ^ 1].bytes_to_verify; });

  std::vector<FlowSample> samples;
  for (std::size_t end = 0; end < count; end += 2) {
    FlowSample& sample = samples.emplace_back(FlowSample{.measured = measured[end].measured,
                                                         .sender_counters = finished[end].counter_changes,
                                                         .receiver_counters = finished[end + 1].counter_changes});
    for (const auto& failure : {prepared[end].failure, prepared[end + 1].failure, connected[end].failure,
                                measured[end].failure, finished[end + 1].failure}) {
      sample.failure = sample.failure ? sample.failure : failure;
    }
  }
  return samples;
}

std::uint64_t count_named(const CounterSet& counters, std::string_view name) {
  const auto found = std::ranges::find(counters, name, [](const CounterValue& value) { return value.counter->name; });
  return found == counters.end() ? 0 : found->count;
}

}  // namespace fabric_probe::sim
