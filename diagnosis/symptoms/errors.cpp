// The symptoms that flows count, and do not measure: lost packets and failures.

#include <algorithm>

#include "diagnosis/symptoms/symptoms.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

std::uint64_t risen(const std::optional<CounterSet>& changes, CounterKind kind, CounterSide side) {
  return changes && !changes->empty() ? counter_total(*changes, kind, side) : 0;
}

/// Absent where the sender's counters do not say.
std::optional<std::uint64_t> naks_received(const FlowSample& flow) {
  const auto is_unknown = [](const CounterValue& value) {
    return value.absent && value.counter->kind == CounterKind::sequence_error &&
           value.counter->side == CounterSide::sender;
  };
  return flow.sender_counters && std::ranges::none_of(*flow.sender_counters, is_unknown)
             ? std::optional(risen(flow.sender_counters, CounterKind::sequence_error, CounterSide::sender))
             : std::nullopt;
}

std::uint64_t gaps_seen(const FlowSample& flow) {
  return risen(flow.receiver_counters, CounterKind::sequence_error, CounterSide::receiver);
}

/// Whether receivers count gaps that no sender is asked to fill, as they may under adaptive routing.
bool reorders_packets(const RunRecord& record) {
  return std::ranges::any_of(record.flows,
                             [](const FlowSample& flow) { return gaps_seen(flow) > 0 && naks_received(flow) == 0U; });
}

/// Time-outs are left out: a lossy link causes them in the opposite flows too, and so does a stalled host.
std::uint64_t lost_packets(const RunRecord& record, const FlowSample& flow, bool reorders) {
  const DriverFamily family = record.port_of(flow.plan.sender.link).family;
  const std::uint64_t naks = risen(flow.sender_counters, CounterKind::sequence_error, CounterSide::sender);
  // mlx5 takes packets out of order, so its receiver's count stands in only where the sender has none.
  const bool needs_naks = family == DriverFamily::mlx5 && (reorders || naks_received(flow));
  const std::uint64_t gaps = needs_naks ? naks : std::max(naks, gaps_seen(flow));
  const std::uint64_t resends = risen(flow.sender_counters, CounterKind::retransmit, CounterSide::sender);
  // Resends are all that irdma counts.
  return resends > gaps && family == DriverFamily::irdma ? resends : gaps;
}

/// The step at which a flow stopped. Absent where the failure says nothing about any link.
std::optional<SymptomKind> obstacle_of(const FlowSample& flow) {
  switch (flow.failure->cause) {
    case FailureCause::no_shared_pkey:
      return SymptomKind::partition;
    case FailureCause::gpu_memory:
    case FailureCause::protection:
    case FailureCause::rejected:
      return flow.plan.uses_gpu() ? std::optional(SymptomKind::gpu_failure) : std::nullopt;
    case FailureCause::no_answer:
    case FailureCause::bad_gid:
    case FailureCause::port_down:
      return flow.failure->largest_working_bytes ? SymptomKind::packet_size : SymptomKind::silence;
    case FailureCause::corrupt_data:
      return SymptomKind::corruption;
    default:
      return std::nullopt;
  }
}

}  // namespace

void add_sample(const Inquiry& inquiry, Sample sample, Symptom& symptom) {
  symptom.samples.push_back(sample);
  if (inquiry.flow(sample.flow).plan.undirected) {
    std::swap(sample.route.ends[0], sample.route.ends[1]);
    sample.mirrored = true;
    symptom.samples.push_back(sample);
    symptom.has_direction = false;
  }
}

Symptom loss_symptom(const Inquiry& inquiry) {
  const double least = inquiry.limits.loss_per_packet;
  Symptom symptom{.noise = Noise::counts,
                  .links = {least, least},
                  .gpus = {least, least},
                  .route_tolerance = least,
                  .least_events = inquiry.limits.loss_events};
  const bool reorders = reorders_packets(inquiry.record);
  constexpr std::size_t enough_weights = 4096;
  std::vector<double> weights;
  for (FlowIndex index = 0; index < inquiry.record.flows.size(); ++index) {
    const FlowSample& flow = inquiry.flow(index);
    const bool is_too_large_for_the_route = flow.failure && flow.failure->largest_working_bytes;
    if (!crosses_the_fabric(flow) || is_too_large_for_the_route || (!flow.sender_counters && !flow.receiver_counters)) {
      continue;
    }
    const std::uint64_t damaged = risen(flow.receiver_counters, CounterKind::physical_error, CounterSide::receiver);
    const std::uint64_t errors = std::max(damaged, lost_packets(inquiry.record, flow, reorders));
    const std::uint64_t packets = std::max(flow.measured.packets, errors);
    if (auto sample = inquiry.sample_of(index); sample && packets > 0) {
      sample->route = {{flow.plan.sender.link, flow.plan.receiver.link}};  // no GPU drops a packet
      sample->weight = static_cast<float>(packets);
      sample->harm = static_cast<float>(errors) / sample->weight;
      sample->at_receiver = damaged > 0 && damaged * 2 >= errors;  // damage does not cross a switch
      symptom.samples.push_back(*sample);
      if (weights.size() < enough_weights && flow.plan.duration >= inquiry.surveyed_for) {
        weights.push_back(sample->weight);
      }
    }
  }
  symptom.usual_weight = weights.empty() ? 1 : median(std::move(weights));
  return symptom;
}

Symptom failure_symptom(const Inquiry& inquiry, SymptomKind kind) {
  // Wrong bytes are never noise: even one payload that does not repeat is reported.
  Symptom symptom = yes_or_no_symptom(kind == SymptomKind::corruption ? Accidents::never : Accidents::rare);
  // Silence cuts both ways, since acknowledgements need the way back.
  symptom.has_direction = kind == SymptomKind::packet_size || kind == SymptomKind::corruption;
  symptom.spares_switches = kind == SymptomKind::corruption;  // packets carry end-to-end checksums
  symptom.lies_in_gpus = kind == SymptomKind::gpu_failure;
  const auto failed_so = [&](const FlowSample& flow) { return flow.failure && obstacle_of(flow) == kind; };
  if (std::ranges::none_of(inquiry.record.flows, failed_so)) {
    return symptom;
  }
  for (FlowIndex index = 0; index < inquiry.record.flows.size(); ++index) {
    const FlowSample& flow = inquiry.flow(index);
    // Rails need not reach each other.
    const bool keeps_to_a_rail =
        inquiry.record.links[flow.plan.sender.link].rail == inquiry.record.links[flow.plan.receiver.link].rail;
    const bool applies = symptom.lies_in_gpus ? flow.plan.uses_gpu()
                                              : crosses_the_fabric(flow) && (keeps_to_a_rail || !flow.plan.one_route);
    const bool got_past = !flow.failure || (obstacle_of(flow) > kind && !symptom.lies_in_gpus);
    if (auto sample = inquiry.sample_of(index); sample && applies && (got_past || failed_so(flow))) {
      sample->harm = got_past ? 0 : 1;
      sample->contention = Contention::none;
      sample->arrived = !got_past && kind == SymptomKind::silence &&
                        risen(flow.receiver_counters, CounterKind::duplicate, CounterSide::receiver) > 0;
      add_sample(inquiry, *sample, symptom);
    }
  }
  return symptom;
}

}  // namespace fabric_probe
