#include "probes/verbs/live_end.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "probes/verbs/flow_roles.hpp"
#include "probes/verbs/port_watch.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::uint32_t hardware_send_queue_depth = 256;
constexpr std::uint32_t software_send_queue_depth = 64;
constexpr std::uint32_t ladder_send_queue_depth = 8;
/// Far longer than the gap between completions on a healthy adapter, so that no healthy flow ever sleeps.
constexpr Seconds longest_spin{0.002};
/// Left of the overrun limit for threads to start and end, and for the reply.
constexpr Seconds measure_reply_margin{0.3};

/// Only the sender's setting counts, as in NCCL.
bool job_negotiates_ece(const NodeInventory& node) {
  const auto setting = node.nccl_settings.find("NCCL_IB_ECE_ENABLE");
  return setting == node.nccl_settings.end() || parse_unsigned(setting->second) != 0U;
}

}  // namespace

PreparedEnd LiveEnd::prepare() {
  FlowStage stage = FlowStage::resources;
  try {
    create_connection(stage);
    return {.address = connection_->address()};
  } catch (const FlowError& error) {
    return {.failure = error.at(stage, end_.role)};
  } catch (const CudaError& error) {
    return {.failure = FlowError(FailureCause::gpu_memory, error.what()).at(stage, end_.role)};
  }
}

void LiveEnd::create_connection(FlowStage& stage) {
  const ProbeSettings& settings = node_.settings();
  adapter_ = &node_.adapter(end_.port);
  adapter_->forget_events();

  stage = FlowStage::addressing;
  const ibv_port_attr port = adapter_->query_port();
  if (!is_up(port)) {
    throw FlowError(FailureCause::port_down, fmt::format("the port is {}", ibv_port_state_str(port.state)));
  }
  const int gid_index = usable_gid_index(port);

  stage = FlowStage::resources;
  const std::size_t wanted =
      node_.payload_bytes(end_.port, end_.message_bytes ? end_.message_bytes : settings.message_bytes);
  buffer_ = &node_.buffer(end_.port, end_.gpu, end_.role, wanted);
  const std::size_t payload_bytes = std::min(wanted, buffer_->capacity_bytes());
  if (end_.role == FlowRole::sender) {
    buffer_->fill(payload_bytes, payload_id());
  }

  const bool software = node_.inventory().ports[end_.port].software;
  const std::uint32_t depth = settings.queue_depth ? static_cast<std::uint32_t>(*settings.queue_depth)
                              : software           ? software_send_queue_depth
                                                   : hardware_send_queue_depth;
  const auto deepest = static_cast<std::uint32_t>(adapter_->limits().max_qp_wr);
  connection_.emplace(*adapter_, *buffer_,
                      ConnectionPlan{.role = end_.role,
                                     .flow_id = end_.flow_id,
                                     .data_queue_pairs = settings.queue_pairs,
                                     .send_queue_depth = std::min(std::max(depth, ladder_send_queue_depth), deepest),
                                     .payload_bytes = payload_bytes,
                                     .gid_index = gid_index,
                                     .pkey_index = end_.pkey_index,
                                     .flow_label = end_.flow_label,
                                     .one_route = end_.one_route,
                                     .traffic_class = job_traffic_class(node_.inventory()).value_or(0),
                                     .service_level = job_service_level(node_.inventory()).value_or(0),
                                     .offers_ece = job_negotiates_ece(node_.inventory())});
}

int LiveEnd::usable_gid_index(const ibv_port_attr& port) {
  const std::optional<int> index = end_.gid_index ? end_.gid_index : node_.current_gid_index(end_.port);
  // A route holds the index in one byte.
  if (index && *index <= UINT8_MAX && adapter_->gid(*index)) {
    return *index;
  }
  if (port.link_layer != IBV_LINK_LAYER_ETHERNET) {
    return 0;  // InfiniBand always has this entry, and a job that inherits a RoCE index runs there all the same
  }
  throw FlowError(FailureCause::bad_gid,
                  index ? fmt::format("GID index {} is empty", *index) : "the port has no GID to send from");
}

ConnectedEnd LiveEnd::connect(const EndAddress& peer) {
  if (!connection_) {
    return {};
  }
  if (const PortCounters* counters = node_.counters(end_.port)) {
    opening_counters_ = counters->read_for_flow();
  }
  if (end_.kind != FlowKind::write) {
    opening_flow_control_ = node_.flow_control(end_.port);
  }
  try {
    ConnectedEnd connected{.accepted_ece = connection_->connect(peer)};
    pin_to_bond_member();
    signals_.emplace(*connection_);
    return connected;
  } catch (const FlowError& error) {
    return {.failure = explained(error.at(FlowStage::addressing, end_.role))};
  }
}

void LiveEnd::pin_to_bond_member() {
  const std::vector<MemberIndex> members = active_members(node_.inventory().ports[end_.port]);
  if (end_.role == FlowRole::sender && members.size() > 1) {
    const MemberIndex member = end_.bond_member.value_or(members.front());
    detail_.pin_refusal = connection_->pin_to_bond_member(member);
    detail_.bond_member = detail_.pin_refusal.empty() ? std::optional(member) : std::nullopt;
  }
}

MeasuredEnd LiveEnd::measure(FlowClock::time_point started, std::span<const PortIndex> busy_ports,
                             const std::atomic<bool>& interrupted) {
  if (!signals_) {
    return {};
  }
  const ProbeSettings& settings = node_.settings();
  const bool has_own_cpu = node_.has_own_cpu(end_.port, busy_ports);
  // A software device moves data on the CPU that we would be spinning on, but has none to move during a ping.
  const bool may_spin = has_own_cpu && !node_.inventory().ports[end_.port].software;
  const WaitRules rules{.deadline = after(started, end_.duration + measure_overrun_limit - measure_reply_margin),
                        .interrupted = &interrupted,
                        .spin = may_spin ? longest_spin : Seconds{0}};
  const FlowTask task{.connection = *connection_,
                      .signals = *signals_,
                      .duration = end_.duration,
                      .message_bytes = end_.message_bytes ? end_.message_bytes : settings.message_bytes,
                      .depth = settings.queue_depth,
                      .tests_latency = end_.kind == FlowKind::write,
                      .first_write_patience = end_.patience.value_or(silence_limit),
                      .rules = rules,
                      .ping_spin = has_own_cpu ? longest_spin : Seconds{0},
                      .under_load = under_load_};
  MeasuredEnd result = end_.role == FlowRole::sender ? run_sender(task) : run_receiver(task);
  traffic_ended_ = FlowClock::now();

  if (result.failure) {
    result.failure = explained(*result.failure);
    // A receiver that merely stopped hearing knows less than the sender, whose writes may all have arrived.
    const FailureCause cause = result.failure->cause;
    if (end_.role == FlowRole::receiver && (cause == FailureCause::no_answer || cause == FailureCause::other)) {
      result.failure.reset();
    }
  }
  return result;
}

FlowFailure LiveEnd::explained(FlowFailure failure) {
  if (failure.cause == FailureCause::interrupted) {
    return failure;
  }
  const DeviceEvents events = adapter_->collect_events();
  if (!events.first_fatal.empty()) {
    failure.detail += "; the adapter reported: " + events.first_fatal;
  }
  ibv_port_attr port{};
  const bool down_now =
      adapter_->verbs().query_port(adapter_->context(), adapter_->port_number(), port) == 0 && !is_up(port);
  if (down_now || events.port_went_down) {
    failure.cause = FailureCause::port_down;
    failure.largest_working_bytes.reset();
    failure.detail = fmt::format("the port went down{}; {}", down_now ? "" : " and came back", failure.detail);
  }
  return failure;
}

std::optional<FlowFailure> LiveEnd::verify(std::uint64_t bytes) {
  try {
    bytes = std::min(bytes, connection_->address().buffer_bytes);
    if (const auto damage = buffer_->check(bytes, payload_id())) {
      const std::string detail = fmt::format("{} of {} bytes differ from what was sent, the first at offset {}",
                                             damage->wrong_bytes, bytes, damage->first_offset);
      return FlowError(FailureCause::corrupt_data, detail).at(FlowStage::payload, end_.role);
    }
    return std::nullopt;
  } catch (const CudaError& error) {
    return FlowError(FailureCause::gpu_memory, error.what()).at(FlowStage::payload, end_.role);
  }
}

FinishedEnd LiveEnd::finish(std::uint64_t bytes_to_verify) {
  FinishedEnd result;
  if (!connection_) {
    return result;
  }
  if (end_.role == FlowRole::receiver && bytes_to_verify > 0) {
    result.failure = verify(bytes_to_verify);
  }
  // Before the closing reading, so that no late resend is counted against the port's next flow.
  signals_.reset();
  connection_.reset();
  if (opening_counters_) {
    const PortCounters& counters = *node_.counters(end_.port);
    std::this_thread::sleep_until(after(traffic_ended_, counters.cache_lifespan()));
    if (const auto closing = counters.read_for_flow()) {
      result.counter_changes = counter_changes(*opening_counters_, *closing);
    }
  }
  if (opening_flow_control_) {
    add_port_counts(*opening_flow_control_, *node_.flow_control(end_.port), end_.role, detail_);
  }
  if (end_.kind != FlowKind::write) {
    result.detail = std::move(detail_);
  }
  return result;
}

}  // namespace fabric_probe
