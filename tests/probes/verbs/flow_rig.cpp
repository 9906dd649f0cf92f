#include "tests/probes/verbs/flow_rig.hpp"

#include <algorithm>
#include <cctype>

namespace fabric_probe {
namespace {

/// One step for every end. Ends 2n and 2n+1 are flow n's sender and receiver.
template <typename Answer, typename StepRequest, typename Entry>
std::vector<Answer> rig_step(DoubleCluster& cluster, const std::vector<NodeIndex>& node_of_end,
                             std::vector<Entry> StepRequest::* list, const std::vector<Entry>& entries) {
  std::vector<Call> calls;
  for (NodeIndex node = 0; node < cluster.hosts().size(); ++node) {
    StepRequest request;
    for (std::size_t end = 0; end < entries.size(); ++end) {
      if (node_of_end[end] == node) {
        (request.*list).push_back(entries[end]);
      }
    }
    calls.push_back({node, std::move(request)});
  }
  const auto replies = cluster.exchange(std::move(calls), Seconds{0});
  std::vector<std::size_t> taken(replies.size());
  std::vector<Answer> answers;
  for (const NodeIndex node : node_of_end) {
    if (const auto* error = std::get_if<NodeError>(&*replies[node])) {
      throw std::runtime_error(error->what);
    }
    answers.push_back(std::get<std::vector<Answer>>(*replies[node]).at(taken[node]++));
  }
  return answers;
}

template <typename Answer>
void note_rig_failures(const std::vector<Answer>& answers, std::vector<RigOutcome>& outcomes) {
  for (std::size_t end = 0; end < answers.size(); ++end) {
    RigOutcome& outcome = outcomes[end / 2];
    outcome.failure = outcome.failure ? outcome.failure : answers[end].failure;
    if (end % 2 == 1 && !outcome.receiver_failure) {
      outcome.receiver_failure = answers[end].failure;
    }
  }
}

std::string rig_text(const FlowFailure& failure) {
  return std::string(name_of(failure.cause)) + " at " + std::string(name_of(failure.stage)) + ": " + failure.detail;
}

}  // namespace

void FlowRig::plan_nodes(LinkLayer layer, int count, int rails) {
  for (int index = 0; index < count; ++index) {
    nodes.push_back(healthy_double_node(index, layer, rails));
  }
}

bool FlowRig::plan_gpus(cuda_double::Setup setup) {
  for (DoubleNode& node : nodes) {
    node.gpu_vendor = "0x10de";
  }
  if (setup.gpus.empty()) {
    // In another order than sysfs has them, and in CUDA's upper case.
    for (auto rail = static_cast<int>(nodes.front().host.ports.size()); rail-- > 0;) {
      std::string& bus_id = setup.gpus.emplace_back(rail_addresses(rail).gpu);
      std::ranges::transform(bus_id, bus_id.begin(), [](unsigned char letter) { return std::toupper(letter); });
    }
  }
  cuda_double::configure(std::move(setup));
  return have_cuda_double;
}

void FlowRig::start() {
  if (cluster) {
    return;
  }
  cluster.emplace(nodes);
  before_discovering();
  std::vector<Call> calls;
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    calls.push_back({node, DiscoverRequest{settings}});
  }
  for (const auto& reply : cluster->exchange(std::move(calls), Seconds{0})) {
    if (const auto* error = std::get_if<NodeError>(&*reply)) {
      throw std::runtime_error(error->what);
    }
    inventories.push_back(std::get<NodeInventory>(*reply));
  }
}

std::vector<RigOutcome> FlowRig::run_round(std::vector<RigFlow> flows) {
  start();
  std::vector<NodeIndex> node_of_end;
  std::vector<FlowEnd> ends;
  for (RigFlow& flow : flows) {
    flow.receiver.role = FlowRole::receiver;
    flow.sender.flow_id = flow.receiver.flow_id = next_flow_id_++;
    flow.sender.duration = flow.receiver.duration = flow.duration.value_or(duration);
    node_of_end.insert(node_of_end.end(), {flow.from, flow.to});
    ends.insert(ends.end(), {flow.sender, flow.receiver});
  }
  std::vector<RigOutcome> outcomes(flows.size());

  const auto prepared = rig_step<PreparedEnd>(*cluster, node_of_end, &PrepareRequest::ends, ends);
  note_rig_failures(prepared, outcomes);
  std::vector<std::optional<EndAddress>> peers;
  for (std::size_t end = 0; end < ends.size(); ++end) {
    peers.push_back(outcomes[end / 2].failure ? std::nullopt : prepared[end ^ 1].address);
  }
  note_rig_failures(rig_step<ConnectedEnd>(*cluster, node_of_end, &ConnectRequest::peers, peers), outcomes);

  before_measuring();
  std::vector<bool> go;
  for (std::size_t end = 0; end < ends.size(); ++end) {
    go.push_back(!outcomes[end / 2].failure);
  }
  const auto measured = rig_step<MeasuredEnd>(*cluster, node_of_end, &MeasureRequest::go, go);
  note_rig_failures(measured, outcomes);

  std::vector<std::uint64_t> to_verify;
  for (std::size_t end = 0; end < ends.size(); ++end) {
    to_verify.push_back(measured[end ^ 1].bytes_to_verify);
  }
  const auto finished = rig_step<FinishedEnd>(*cluster, node_of_end, &FinishRequest::bytes_to_verify, to_verify);
  note_rig_failures(finished, outcomes);
  for (std::size_t flow = 0; flow < flows.size(); ++flow) {
    outcomes[flow].measured = measured[2 * flow].measured;
    outcomes[flow].verified_bytes = measured[2 * flow].bytes_to_verify;
    outcomes[flow].sender_counters = finished[2 * flow].counter_changes;
  }
  EXPECT_EQ(cluster->verbs().live_queue_pairs(), 0);
  return outcomes;
}

void FlowRig::TearDown() {
  if (cluster) {
    cluster->shut_down();
    EXPECT_THAT(cluster->verbs().violations(), testing::IsEmpty());
    EXPECT_EQ(cluster->verbs().live_objects(), 0);
    EXPECT_EQ(cuda_double::live_objects(), 0);
  }
}

testing::AssertionResult passed(const RigOutcome& outcome) {
  if (outcome.failure) {
    return testing::AssertionFailure() << rig_text(*outcome.failure);
  }
  const auto& throughput = outcome.measured.throughput;
  if (!throughput || throughput->rate.value <= 0 || outcome.verified_bytes < 1024) {
    return testing::AssertionFailure() << "no bandwidth, or only " << outcome.verified_bytes << " bytes checked";
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult failed_with(const std::optional<FlowFailure>& failure, FlowStage stage, FailureCause cause) {
  if (failure && failure->stage == stage && failure->cause == cause) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << (failure ? rig_text(*failure) : "it did not fail");
}

}  // namespace fabric_probe
