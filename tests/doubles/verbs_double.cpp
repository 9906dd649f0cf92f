#include "tests/doubles/verbs_double.hpp"

#include <sys/eventfd.h>

#include <algorithm>

#include "tests/doubles/verbs_objects.hpp"

namespace fabric_probe {

DoublePort* verbs_double::Context::port(int number) const {
  const auto found = std::ranges::find_if(
      host->spec.ports, [&](const DoublePort& each) { return each.device == device_name && each.number == number; });
  return found != host->spec.ports.end() ? &*found : nullptr;
}

DoublePort& verbs_double::Context::first_port() const {
  return *std::ranges::find(host->spec.ports, device_name, &DoublePort::device);
}

void VerbsDouble::State::announce(const DoublePort& port, ibv_event_type type) {
  for (verbs_double::Context* context : contexts) {
    if (context->port(port.number) == &port) {
      ibv_async_event event{};
      event.element.port_num = port.number;
      event.event_type = type;
      context->events.push_back(event);
      eventfd_write(context->async_fd, 1);
    }
  }
}

VerbsDouble::VerbsDouble() : state_(std::make_shared<State>()) {}
VerbsDouble::~VerbsDouble() = default;

std::shared_ptr<Verbs> VerbsDouble::add_host(DoubleHost host) {
  const std::scoped_lock lock(state_->mutex);
  state_->hosts.push_back({.spec = std::move(host)});
  return verbs_double::make_host_verbs(state_, state_->hosts.back());
}

DoublePort VerbsDouble::port(std::size_t host, std::size_t port) const {
  return port_reader(host)(port);
}

std::function<DoublePort(std::size_t)> VerbsDouble::port_reader(std::size_t host) const {
  return [state = state_, host](std::size_t port) {
    const std::scoped_lock lock(state->mutex);
    return state->hosts.at(host).spec.ports.at(port);
  };
}

void VerbsDouble::change_port(std::size_t host, std::size_t port, const std::function<void(DoublePort&)>& change) {
  const std::scoped_lock lock(state_->mutex);
  DoublePort& changed = state_->hosts.at(host).spec.ports.at(port);
  const bool was_up = changed.up;
  change(changed);
  if (changed.up != was_up) {
    state_->announce(changed, changed.up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
  }
}

std::vector<std::string> VerbsDouble::violations() const {
  const std::scoped_lock lock(state_->mutex);
  std::vector<std::string> found = state_->violations;
  if (state_->unacknowledged_async_events != 0) {
    found.emplace_back("an asynchronous event was not acknowledged");
  }
  return found;
}

std::size_t VerbsDouble::live_queue_pairs() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->queue_pairs.size();
}

std::size_t VerbsDouble::live_objects() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->live_objects;
}

}  // namespace fabric_probe
