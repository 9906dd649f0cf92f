#include "runner/mpi/mpi_cluster.hpp"

#include <cmath>
#include <set>
#include <thread>
#include <utility>

#include "runner/mpi/node_service.hpp"
#include "support/input.hpp"

namespace fabric_probe {
namespace {

/// With fewer nodes, a relay's delay costs more than the messages that it saves.
constexpr std::size_t fewest_relayed_calls = 32;
/// After this, whoever has not answered is asked directly, since its relay may be lost. Every step allows that much.
constexpr Seconds relay_patience{1.5};

Reply reply_in(std::string_view body) {
  try {
    return decode_reply(body);
  } catch (const InputError& error) {
    return NodeError{std::string("it may run another build of fabric-probe: ") + error.what()};
  }
}

}  // namespace

MpiCluster::MpiCluster(Mailbox& mailbox, Roster roster, std::shared_ptr<Node> own_node, StopFlag& stop)
    : mailbox_(mailbox), roster_(std::move(roster)), own_worker_(std::move(own_node)), stop_(stop) {
  for (NodeIndex node = 1; node < roster_.leaders.size(); ++node) {
    node_of_leader_[roster_.leaders[node]] = node;
  }
}

std::vector<std::optional<Reply>> MpiCluster::exchange(std::vector<Call> calls, Seconds timeout) {
  std::vector<std::optional<Reply>> replies(calls.size());
  const Stopwatch waited;
  const std::uint64_t serial = ++serial_;
  std::unordered_map<NodeIndex, std::size_t> awaited;
  std::vector<Parcel> relayed;
  for (std::size_t at = 0; at < calls.size() && !stop_; ++at) {
    awaited[calls[at].node] = at;
    if (calls[at].node == 0) {
      own_worker_.submit(serial, std::move(calls[at].request));
    } else if (calls.size() < fewest_relayed_calls) {
      mailbox_.send({roster_.leaders[calls[at].node], LetterKind::request, serial, encode(calls[at].request)});
    } else {
      relayed.push_back({roster_.leaders[calls[at].node], encode(calls[at].request)});
    }
  }
  send_bundles(relayed);
  PollingPace pace;
  const auto accept = [&](NodeIndex node, Reply reply) {
    if (const auto call = awaited.extract(node)) {
      if (auto* const inventory = std::get_if<NodeInventory>(&reply)) {
        inventory->host = roster_.hosts[node];  // which is unique
      }
      replies[call.mapped()] = std::move(reply);
      pace.note_activity();
    }
  };
  for (bool last_look = false; !awaited.empty() && !last_look;) {
    // Decided before looking, so that a reply is not missed because this process was slow.
    last_look = stop_ || waited.elapsed() >= timeout;
    const Seconds nap = awaited.contains(0) && mailbox_.all_sent() ? nap_while_busy : pace.nap();
    if (auto answer = own_worker_.wait_for_answer(last_look ? Seconds(0) : nap); answer && answer->serial == serial) {
      accept(0, std::move(answer->reply));
    }
    while (const auto arrival = next_letter()) {
      const auto& [node, letter] = *arrival;
      if (letter.kind == LetterKind::reply && letter.serial == serial) {
        accept(node, reply_in(letter.body));
      } else if (letter.kind == LetterKind::reply_bundle && letter.serial == serial) {
        for (const Parcel& reply : unpack_bundle(letter.body)) {
          if (const auto member = node_of_leader_.find(reply.rank); member != node_of_leader_.end()) {
            accept(member->second, reply_in(reply.body));
          }
        }
      }
    }
    if (!relayed.empty() && waited.elapsed() >= std::min(relay_patience, timeout / 2)) {
      for (Parcel& request : std::exchange(relayed, {})) {
        if (awaited.contains(node_of_leader_.at(request.rank))) {
          mailbox_.send({request.rank, LetterKind::request, serial, std::move(request.body)});
        }
      }
    }
    if (since_ping_.elapsed() >= heartbeat_interval) {
      ping_all();
    }
  }
  return replies;
}

/// A message costs the first rank and a relay about the same, so there are as many groups as nodes in each.
void MpiCluster::send_bundles(std::span<const Parcel> requests) {
  const auto group_size = static_cast<std::size_t>(std::ceil(std::sqrt(requests.size())));
  while (!requests.empty()) {
    const auto group = requests.first(std::min(group_size, requests.size()));
    mailbox_.send({group.front().rank, LetterKind::request_bundle, serial_, pack_bundle(group)});
    requests = requests.subspan(group.size());
  }
}

std::vector<NodeIndex> MpiCluster::call_roll(Seconds timeout) {
  own_worker_.interrupt();
  ++serial_;
  std::set<NodeIndex> silent;
  for (NodeIndex node = 1; node < roster_.leaders.size(); ++node) {
    mailbox_.send({roster_.leaders[node], LetterKind::stop});
    silent.insert(node);
  }
  ping_all();
  const PollingPace pace;
  for (const Stopwatch waited; !silent.empty() && waited.elapsed() < timeout;) {
    std::this_thread::sleep_for(pace.nap());
    while (const auto arrival = next_letter()) {
      if (arrival->second.kind == LetterKind::pong && arrival->second.serial == serial_) {
        silent.erase(arrival->first);
      }
    }
    // A rank that reported the signal was alive to get it, even if the launcher has killed it since.
    std::erase_if(silent, [this](NodeIndex node) { return signalled_ranks_.contains(roster_.leaders[node]); });
  }
  return {silent.begin(), silent.end()};
}

void MpiCluster::dismiss(std::span<const Rank> surplus, Farewell farewell) {
  std::vector<Rank> ranks(roster_.leaders.begin() + 1, roster_.leaders.end());
  ranks.insert(ranks.end(), surplus.begin(), surplus.end());
  pass_on(mailbox_, ranks, farewell);
}

void MpiCluster::ping_all() {
  for (NodeIndex node = 1; node < roster_.leaders.size(); ++node) {
    mailbox_.send({roster_.leaders[node], LetterKind::ping, serial_});
  }
  since_ping_.restart();
}

std::optional<std::pair<NodeIndex, Letter>> MpiCluster::next_letter() {
  while (auto letter = mailbox_.receive()) {
    if (letter->kind == LetterKind::stop) {
      stop_ = true;
      signalled_ranks_.insert(letter->peer);
    } else if (const auto sender = node_of_leader_.find(letter->peer); sender != node_of_leader_.end()) {
      return std::pair(sender->second, std::move(*letter));
    }
  }
  return std::nullopt;
}

}  // namespace fabric_probe
