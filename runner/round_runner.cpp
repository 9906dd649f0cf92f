#include "runner/round_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "record/addressing.hpp"

namespace fabric_probe {
namespace {

/// Long enough for a loaded host or a slow firmware command, short enough that a frozen node costs little.
constexpr Seconds step_timeout{5};
/// Starting CUDA on eight GPUs without the persistence daemon can take this long.
constexpr Seconds discovery_timeout{30};
/// The first rank handles the replies one at a time.
constexpr Seconds timeout_per_node{0.001};

/// Enough for the transport to resend a write twice. What stays silent is retested until its retries run out.
constexpr Seconds screening_patience{0.3};

Seconds longest_flow(const Round& round) {
  return round.empty() ? Seconds{0} : std::ranges::max(round, {}, &FlowPlan::duration).duration;
}

/// Keeps the first failure, since later ones are its aftermath. Silence at one end gives way to a reason from the
/// other.
void note_failure(FlowSample& sample, std::optional<FlowFailure>& failure, FlowRole role) {
  if (!failure) {
    return;
  }
  const bool only_silence = sample.failure && sample.failure->cause == FailureCause::no_answer;
  const bool gives_reason = failure->cause != FailureCause::no_answer && failure->stage != FlowStage::payload;
  const bool sender_knows_more = only_silence && failure->cause == FailureCause::no_answer && role == FlowRole::sender;
  if (!sample.failure || (only_silence && gives_reason) || sender_knows_more) {
    sample.failure = std::move(failure);
    sample.failure->seen_at = role;
  }
}

}  // namespace

struct RoundRunner::End {
  std::size_t flow = 0;  // in this round
  FlowRole role = FlowRole::sender;

  std::size_t slot() const { return flow * 2 + static_cast<std::size_t>(role); }
  std::size_t peer_slot() const { return slot() ^ 1; }
};

struct RoundRunner::NodeEnds {
  std::vector<End> ends;
  PrepareRequest prepare;
};

struct RoundRunner::OpenRound {
  std::vector<NodeEnds> nodes;  // by NodeIndex
  Seconds longest_flow{0};
  std::vector<FlowSample> samples;
  // By slot.
  std::vector<std::optional<EndAddress>> peers;  // the address that the end is to connect to
  std::vector<std::uint64_t> bytes_to_verify;
  std::map<std::size_t, EndDetail> details;
};

RoundRunner::RoundRunner(Cluster& cluster, RunRecord& record)
    : cluster_(cluster), record_(record), lost_(cluster.hosts().size()) {}

std::optional<Ending> RoundRunner::stopped() const {
  if (cluster_.interrupted()) {
    return Ending::interrupted;
  }
  return out_of_time_ ? std::optional(Ending::out_of_time) : std::nullopt;
}

void RoundRunner::lose(NodeIndex node, std::string reason) {
  lost_[node] = true;
  record_.lost_nodes.push_back({node, cluster_.now(), std::move(reason)});
}

template <typename Answer>
std::vector<std::optional<Answer>> RoundRunner::ask(std::vector<Call> calls, Seconds timeout, std::string_view step) {
  std::vector<std::optional<Answer>> answers(calls.size());
  if (stopped() || calls.empty()) {
    return answers;
  }
  std::vector<NodeIndex> nodes(calls.size());
  std::ranges::transform(calls, nodes.begin(), &Call::node);
  timeout += timeout_per_node * calls.size();
  const Seconds time_left = std::max(record_.header.settings.deadline - cluster_.now(), Seconds{0});
  auto replies = cluster_.exchange(std::move(calls), std::min(timeout, time_left));
  for (std::size_t at = 0; at < replies.size(); ++at) {
    if (!replies[at]) {
      // A node that was not given its full time has done nothing wrong.
      out_of_time_ = out_of_time_ || time_left < timeout;
      if (!stopped()) {
        lose(nodes[at], fmt::format("no answer to the {} step within {:.0f} s", step, timeout.count()));
      }
    } else if (auto* answer = std::get_if<Answer>(&*replies[at])) {
      answers[at] = std::move(*answer);
    } else if (!cluster_.interrupted()) {
      const auto* error = std::get_if<NodeError>(&*replies[at]);
      lose(nodes[at],
           fmt::format("the {} step failed: {}", step, error != nullptr ? error->what : "a reply of the wrong kind"));
    }
  }
  return answers;
}

void RoundRunner::discover() {
  const ProbeSettings& settings = record_.header.settings;
  std::vector<Call> calls;
  calls.reserve(lost_.size());
  for (NodeIndex node = 0; node < lost_.size(); ++node) {
    calls.push_back({node, DiscoverRequest{settings}});
  }
  const Seconds timeout = std::clamp(settings.deadline / 2, step_timeout, discovery_timeout);
  auto inventories = ask<NodeInventory>(std::move(calls), timeout, "discovery");
  record_.nodes.reserve(inventories.size());
  for (NodeIndex node = 0; node < inventories.size(); ++node) {
    record_.nodes.push_back(std::move(inventories[node]).value_or(NodeInventory{.host = cluster_.hosts()[node]}));
  }
}

void RoundRunner::take_snapshots(Moment moment, const std::vector<LinkIndex>& in_question) {
  std::vector<SnapshotRequest> requests(lost_.size(), {.closing = moment == Moment::end});
  for (const LinkIndex link : in_question) {
    requests[record_.links[link].node].ports_in_question.push_back(record_.links[link].port);
  }
  std::vector<Call> calls;
  std::vector<NodeIndex> nodes;
  for (NodeIndex node = 0; node < lost_.size(); ++node) {
    if (!lost_[node]) {
      calls.push_back({node, std::move(requests[node])});
      nodes.push_back(node);
    }
  }
  auto snapshots = ask<NodeSnapshot>(std::move(calls), step_timeout, "snapshot");
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    if (snapshots[at]) {
      record_.snapshots.push_back({nodes[at], moment, std::move(*snapshots[at])});
    }
  }
}

void RoundRunner::trace(const std::vector<WantedTrace>& wanted, Seconds limit) {
  std::map<NodeIndex, std::pair<TraceRequest, std::vector<WantedTrace>>> by_node;
  for (const WantedTrace& route : wanted) {
    const Link& sender = record_.links[route.sender];
    const PortInventory& peer = record_.port_of(route.receiver);
    const auto entry = std::ranges::find(peer.gids, peer.gid_index.value_or(-1), &GidEntry::index);
    if (entry != peer.gids.end() && !lost_[sender.node] && !lost_[record_.links[route.receiver].node]) {
      auto& [request, routes] = by_node[sender.node];
      request.limit = limit;
      request.queries.push_back({sender.port, entry->gid, route.flow_label, route.check_hashing});
      routes.push_back(route);
    }
  }
  if (by_node.empty() || cluster_.now() + 2 * limit > record_.header.settings.deadline) {
    return;
  }
  std::vector<Call> calls;
  for (auto& [node, asked] : by_node) {
    calls.push_back({node, std::move(asked.first)});
  }
  auto answers = ask<std::vector<Trace>>(std::move(calls), limit + step_timeout, "trace");
  auto answer = answers.begin();
  for (const auto& [node, asked] : by_node) {
    std::vector<Trace> traces = std::move(*answer++).value_or(std::vector<Trace>());
    for (std::size_t at = 0; at < std::min(traces.size(), asked.second.size()); ++at) {
      const WantedTrace& route = asked.second[at];
      record_.routes.push_back({route.sender, route.receiver, route.flow_label, std::move(traces[at])});
    }
  }
}

bool RoundRunner::has_lost_end(const FlowPlan& plan) const {
  return lost_[record_.links[plan.sender.link].node] || lost_[record_.links[plan.receiver.link].node];
}

RoundRunner::OpenRound RoundRunner::open_round(const Round& flows) {
  OpenRound round{.nodes = std::vector<NodeEnds>(lost_.size()), .longest_flow = longest_flow(flows)};
  round.samples.reserve(flows.size());
  const std::uint64_t first_id = flows_opened_ + 1;
  for (FlowPlan plan : flows) {
    if (has_lost_end(plan) || dead_links_.rule_out(plan)) {
      continue;
    }
    // A bond hashes each flow label onto a member, so several labels would get the rate of one member or two by chance.
    plan.one_route = plan.one_route || !record_.port_of(plan.sender.link).bond_members.empty();
    const std::size_t flow = round.samples.size();
    round.samples.push_back({.plan = plan});
    const auto pkeys = shared_pkey(record_.port_of(plan.sender.link), record_.port_of(plan.receiver.link),
                                   {job_pkey_index(record_.node_of(plan.sender.link).nccl_settings),
                                    job_pkey_index(record_.node_of(plan.receiver.link).nccl_settings)});
    if (!pkeys) {
      round.samples.back().failure = {.stage = FlowStage::addressing, .cause = FailureCause::no_shared_pkey};
      continue;
    }
    const bool screens = plan.purpose == FlowPurpose::survey && plan.duration < record_.header.settings.flow_duration;
    for (const FlowRole role : {FlowRole::sender, FlowRole::receiver}) {
      const FlowEndpoint& end = role == FlowRole::sender ? plan.sender : plan.receiver;
      const Link& link = record_.links[end.link];
      NodeEnds& node = round.nodes[link.node];
      node.ends.push_back({flow, role});
      node.prepare.ends.push_back({.flow_id = first_id + flow,
                                   .role = role,
                                   .port = link.port,
                                   .gpu = end.gpu,
                                   .gid_index = end.gid_index,
                                   .pkey_index = role == FlowRole::sender ? pkeys->first : pkeys->second,
                                   .duration = plan.duration,
                                   .message_bytes = plan.message_bytes,
                                   .flow_label = plan.flow_label,
                                   .one_route = plan.one_route,
                                   .kind = plan.kind,
                                   .bond_member = plan.bond_member,
                                   .payload_id = plan.kind == FlowKind::incast ? std::optional(first_id) : std::nullopt,
                                   .patience = screens ? std::optional(screening_patience) : std::nullopt});
    }
  }
  flows_opened_ += round.samples.size();
  round.peers.resize(round.samples.size() * 2);
  round.bytes_to_verify.resize(round.samples.size() * 2);
  return round;
}

template <typename Answer, typename Take>
void RoundRunner::take_answers(const OpenRound& round, NodeIndex node, std::vector<Answer>& answers,
                               std::string_view step, const Take& take) {
  const std::vector<End>& ends = round.nodes[node].ends;
  if (answers.size() != ends.size() && !lost_[node]) {
    lose(node, fmt::format("the {} step answered for the wrong number of flows", step));
  }
  for (std::size_t at = 0; at < ends.size() && !lost_[node]; ++at) {
    take(ends[at], answers[at]);
  }
}

template <typename Answer, typename MakeRequest, typename Take>
void RoundRunner::run_step(OpenRound& round, Seconds timeout, std::string_view step, const MakeRequest& make_request,
                           const Take& take) {
  std::vector<Call> calls;
  std::vector<NodeIndex> nodes;
  for (NodeIndex node = 0; node < lost_.size(); ++node) {
    if (!lost_[node] && !round.nodes[node].ends.empty()) {
      calls.push_back({node, make_request(round.nodes[node].ends)});
      nodes.push_back(node);
    }
  }
  auto answers = ask<std::vector<Answer>>(std::move(calls), timeout, step);
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    if (answers[at]) {
      take_answers(round, nodes[at], *answers[at], step, take);
    }
  }
}

void RoundRunner::connect_ends(OpenRound& round) {
  auto& peers = round.peers;
  for (std::size_t slot = 0; slot < peers.size(); ++slot) {
    FlowSample& sample = round.samples[slot / 2];
    sample.round = rounds_run_;
    sample.started = cluster_.now();
    if (sample.failure || has_lost_end(sample.plan)) {
      peers[slot].reset();
    }
  }
  const auto connect = [&](std::optional<FlowRole> only) {
    const auto request_for = [&](const std::vector<End>& ends) {
      ConnectRequest request;
      request.peers.reserve(ends.size());
      for (const End& end : ends) {
        request.peers.push_back(only.value_or(end.role) == end.role ? std::move(peers[end.slot()]) : std::nullopt);
      }
      return request;
    };
    run_step<ConnectedEnd>(round, step_timeout, "connect", request_for, [&](const End& end, ConnectedEnd& connected) {
      note_failure(round.samples[end.flow], connected.failure, end.role);
      if (auto& for_sender = peers[end.peer_slot()]; only == FlowRole::receiver && end.role == only && for_sender) {
        for_sender->ece = std::move(connected.accepted_ece);
      }
    });
  };
  // As in NCCL, a receiver narrows its sender's ECE options to its own, and the sender must connect with those.
  if (std::ranges::any_of(peers, [](const std::optional<EndAddress>& peer) { return peer && !peer->ece.empty(); })) {
    connect(FlowRole::receiver);
    connect(FlowRole::sender);
  } else {
    connect(std::nullopt);
  }
}

void RoundRunner::measure(OpenRound& round) {
  const auto request_for = [&](const std::vector<End>& ends) {
    MeasureRequest request;
    for (const End& end : ends) {
      request.go.push_back(!round.samples[end.flow].failure && !has_lost_end(round.samples[end.flow].plan));
    }
    return request;
  };
  run_step<MeasuredEnd>(round, round.longest_flow + measure_overrun_limit + step_timeout / 2, "measure", request_for,
                        [&](const End& end, MeasuredEnd& measured) {
                          if (end.role == FlowRole::sender) {
                            round.samples[end.flow].measured = measured.measured;
                            round.bytes_to_verify[end.peer_slot()] = measured.bytes_to_verify;
                          }
                          note_failure(round.samples[end.flow], measured.failure, end.role);
                        });
  for (const FlowSample& sample : round.samples) {
    dead_links_.note(sample);
  }
}

/// Either round may have no flows.
void RoundRunner::change_over(OpenRound& ending, OpenRound& next) {
  const std::string_view step = ending.samples.empty() ? "prepare" : "finish";
  std::vector<Call> calls;
  std::vector<NodeIndex> nodes;
  for (NodeIndex node = 0; node < lost_.size(); ++node) {
    ChangeoverRequest request{.prepare = std::move(next.nodes[node].prepare)};
    for (const End& end : ending.nodes[node].ends) {
      request.finish.bytes_to_verify.push_back(ending.bytes_to_verify[end.slot()]);
    }
    if (!lost_[node] && !(request.finish.bytes_to_verify.empty() && request.prepare.ends.empty())) {
      calls.push_back({node, std::move(request)});
      nodes.push_back(node);
    }
  }
  auto answers = ask<Changeover>(std::move(calls), step_timeout, step);
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    if (!answers[at]) {
      continue;
    }
    take_answers(ending, nodes[at], answers[at]->finished, step, [&](const End& end, FinishedEnd& finished) {
      FlowSample& sample = ending.samples[end.flow];
      (end.role == FlowRole::sender ? sample.sender_counters : sample.receiver_counters) =
          std::move(finished.counter_changes);
      note_failure(sample, finished.failure, end.role);
      if (finished.detail) {
        ending.details[end.slot()] = std::move(*finished.detail);
      }
    });
    take_answers(next, nodes[at], answers[at]->prepared, step, [&](const End& end, PreparedEnd& prepared) {
      next.peers[end.peer_slot()] = std::move(prepared.address);
      note_failure(next.samples[end.flow], prepared.failure, end.role);
    });
  }
}

void RoundRunner::keep_samples(OpenRound& round) {
  for (std::size_t flow = 0; flow < round.samples.size(); ++flow) {
    FlowSample& sample = round.samples[flow];
    if (has_lost_end(sample.plan)) {
      sample = {.plan = sample.plan,
                .round = sample.round,
                .started = sample.started,
                .failure = FlowFailure{.cause = FailureCause::peer_lost}};
    }
    if (sample.plan.kind == FlowKind::write) {
      record_.flows.push_back(std::move(sample));
    } else {
      record_.special_flows.push_back({std::move(sample), std::move(round.details[End{flow, FlowRole::sender}.slot()]),
                                       std::move(round.details[End{flow, FlowRole::receiver}.slot()])});
    }
  }
  ++rounds_run_;
}

bool RoundRunner::run(std::vector<Round> rounds, Seconds limit, const std::function<void()>& on_recorded) {
  const auto fits = [&](std::size_t index) {
    return index < rounds.size() && !stopped() &&
           cluster_.now() + longest_flow(rounds[index]) + round_overhead_ < limit;
  };
  if (!fits(0)) {
    return rounds.empty() && !stopped();
  }
  OpenRound none = open_round({});
  OpenRound current = open_round(rounds.front());
  change_over(none, current);
  for (std::size_t next = 1;; ++next) {
    const Seconds began = cluster_.now();
    connect_ends(current);
    measure(current);
    const bool goes_on = fits(next);
    OpenRound following = open_round(goes_on ? std::exchange(rounds[next], {}) : Round());
    change_over(current, following);
    if (stopped()) {
      return false;  // a round cut short may owe its figures to a dying peer
    }
    keep_samples(current);
    // A wait for a lost node is not repeated, so it does not count towards the next round's time.
    round_overhead_ = std::clamp(cluster_.now() - began - current.longest_flow, Seconds{0}, measure_overrun_limit);
    on_recorded();
    if (!goes_on) {
      return next == rounds.size();
    }
    current = std::move(following);
  }
}

}  // namespace fabric_probe
