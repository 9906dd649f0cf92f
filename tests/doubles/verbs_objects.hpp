#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <mutex>

#include "tests/doubles/verbs_double.hpp"

// The verbs double's inside, shared by its control calls and its data path. One mutex guards all of it.

namespace fabric_probe::verbs_double {

using Moment = std::chrono::steady_clock::time_point;

struct Host {
  DoubleHost spec;
  std::uint64_t locked_bytes = 0;
};

struct Context : ibv_context {
  VerbsDouble::State* state = nullptr;
  Host* host = nullptr;
  std::string device_name;
  std::deque<ibv_async_event> events;
  int children = 0;

  DoublePort* port(int number) const;
  /// For what belongs to the whole device.
  DoublePort& first_port() const;
};

struct Domain : ibv_pd {
  int children = 0;
};

struct Region : ibv_mr {
  std::uint64_t iova = 0;
  std::byte* bytes = nullptr;
  unsigned access = 0;
  std::uint64_t locked_bytes = 0;
  bool in_gpu = false;
};

struct QueuePair;

struct Completion {
  ibv_wc entry{};
  std::uint64_t frees_through = 0;  // the number of the last send that polling it takes off the send queue
};

struct Queue : ibv_cq {
  std::multimap<Moment, Completion> completions;
  bool armed = false;
  std::optional<Moment> event_due;
  int unacknowledged_events = 0;
  int users = 0;
};

struct Channel : ibv_comp_channel {
  Queue* queue = nullptr;
};

struct QueuePair : ibv_qp {
  ibv_qp_cap capacity{};
  ibv_qp_attr attributes{};
  DoublePort* port = nullptr;
  std::uint64_t sends_posted = 0;
  std::uint64_t sends_freed = 0;
  std::deque<std::uint64_t> receives;
  bool stalled = false;  // behind a write that will never complete
  std::uint32_t ece_reported = 0;
  std::optional<std::uint32_t> ece_wanted;  // until the next change of state
  std::uint32_t ece_in_use = 0;
  std::optional<std::size_t> pinned_member;
};

}  // namespace fabric_probe::verbs_double

namespace fabric_probe {

struct VerbsDouble::State {
  std::mutex mutex;
  std::deque<verbs_double::Host> hosts;
  std::vector<verbs_double::Context*> contexts;
  std::map<std::uint32_t, verbs_double::QueuePair*> queue_pairs;
  std::map<std::uint32_t, verbs_double::Region*> regions;  // by lkey and by rkey
  std::map<const DoublePort*, verbs_double::Moment> link_free_at;
  std::uint32_t next_number = 100;
  std::size_t live_objects = 0;
  int unacknowledged_async_events = 0;
  std::vector<std::string> violations;

  void announce(const DoublePort& port, ibv_event_type type);
};

namespace verbs_double {

/// The control calls, as one host makes them.
std::shared_ptr<Verbs> make_host_verbs(std::shared_ptr<VerbsDouble::State> state, Host& host);

/// Posting, polling and asking for events.
void install_data_path(ibv_context_ops& table);

}  // namespace verbs_double
}  // namespace fabric_probe
