#include "probes/verbs/rdma_device.hpp"

#include <endian.h>
#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <vector>

namespace fabric_probe {
namespace {

bool is_fatal_event(ibv_event_type type) {
  return type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_QP_FATAL ||
         type == IBV_EVENT_QP_REQ_ERR || type == IBV_EVENT_QP_ACCESS_ERR;
}

}  // namespace

RdmaDevice::RdmaDevice(Verbs& verbs, const PortInventory& port)
    : verbs_(verbs),
      port_number_(static_cast<std::uint8_t>(port.number)),
      context_(own(verbs, verbs.open_device(port.device))) {
  if (!context_) {
    const int error = errno;
    throw FlowError(FailureCause::other,
                    fmt::format("{}; check that /dev/infiniband and the provider library for {} are present",
                                call_failed("ibv_open_device", error), port.device));
  }
  domain_ = own(verbs, verbs.alloc_pd(context()));
  if (!domain_) {
    throw FlowError(FailureCause::other, call_failed("ibv_alloc_pd", errno));
  }
  if (const int error = verbs.query_device(context(), limits_); error != 0) {
    throw FlowError(FailureCause::other, call_failed("ibv_query_device", error));
  }
}

ibv_port_attr RdmaDevice::query_port() const {
  ibv_port_attr attributes{};
  if (const int error = verbs_.query_port(context(), port_number_, attributes); error != 0) {
    throw FlowError(FailureCause::other, call_failed("ibv_query_port", error));
  }
  return attributes;
}

std::optional<Gid> RdmaDevice::gid(int index) const {
  ibv_gid entry{};
  if (index < 0 || verbs_.query_gid(context(), port_number_, index, entry) != 0) {
    return std::nullopt;
  }
  Gid result{};
  std::ranges::copy(entry.raw, result.begin());
  return result == Gid{} ? std::nullopt : std::optional(result);
}

std::uint16_t RdmaDevice::pkey(int index) const {
  __be16 entry = 0;
  return verbs_.query_pkey(context(), port_number_, index, entry) == 0 ? be16toh(entry) : 0;
}

DeviceEvents RdmaDevice::collect_events() {
  const std::scoped_lock lock(events_mutex_);
  pollfd waiting{.fd = context_->async_fd, .events = POLLIN};
  ibv_async_event event{};
  while (poll(&waiting, 1, 0) > 0 && verbs_.get_async_event(context(), event) == 0) {
    if (event.event_type == IBV_EVENT_PORT_ERR && event.element.port_num == port_number_) {
      events_.port_went_down = true;
    } else if (is_fatal_event(event.event_type) && events_.first_fatal.empty()) {
      events_.first_fatal = ibv_event_type_str(event.event_type);
    }
    verbs_.ack_async_event(event);  // or destroying its QP would wait for ever
  }
  return events_;
}

void RdmaDevice::forget_events() {
  collect_events();
  const std::scoped_lock lock(events_mutex_);
  events_ = {};
}

bool RdmaDevice::memlock_used_up() const {
  constexpr std::size_t more_than_a_queue_bytes = std::size_t{256} << 10;
  std::vector<std::byte> trial(more_than_a_queue_bytes);
  return !own(verbs_, verbs_.register_memory(domain(), trial.data(), trial.size(), IBV_ACCESS_LOCAL_WRITE));
}

FlowError RdmaDevice::queue_error(std::string_view call, int error, std::string_view counts) const {
  const std::string failed = call_failed(call, error);
  const auto limit = verbs_.memlock_limit_bytes();
  // The kernel answers EPERM where the limit is 0.
  if ((error == ENOMEM || error == EPERM) && limit && memlock_used_up()) {
    return {FailureCause::memlock, fmt::format("{}; locked memory is limited to {} bytes", failed, *limit)};
  }
  if (error == ENOMEM || error == ENOSPC || error == EAGAIN) {
    return {FailureCause::qp_exhausted,
            fmt::format("{} {}, with locked memory to spare; the adapter allows {} QPs and {} CQs among all its users",
                        failed, counts, limits_.max_qp, limits_.max_cq)};
  }
  return {FailureCause::other, failed};
}

}  // namespace fabric_probe
